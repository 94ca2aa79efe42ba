"""A sheet reads as its own CSV export would."""

import io

import openpyxl
import pytest
import xlwt

from foldwise.errors import Invalid
from tests.tables.files import (
    NAMES,
    ROWS,
    assert_same,
    clean_frame,
    codes,
    column_of,
    rezipped,
    values,
    workbook,
)


def xlsx(rows, number_format="General", merged=()):
    book = openpyxl.load_workbook(io.BytesIO(workbook(data=rows)))
    for row in book.active.iter_rows(min_row=2, min_col=2):
        row[0].number_format = number_format
    for top, bottom, left, right in merged:
        book.active.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.save(out := io.BytesIO())
    return out.getvalue()


def xls(rows, number_format="General", merged=()):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data", cell_overwrite_ok=True)
    for at, row in enumerate(rows):
        for column, cell in enumerate(row):
            code = number_format if column == 1 else "General"
            style = xlwt.easyxf(num_format_str="yyyy-mm-dd" if hasattr(cell, "year") else code)
            sheet.write(at, column, cell, style)
    for area in merged:
        sheet.merge(*area)
    book.save(out := io.BytesIO())
    return out.getvalue()


def test_xls(read):
    table = read(xls([NAMES, *ROWS]))
    assert_same(table.frame, clean_frame())
    assert table.read_as.format == "xls"
    with pytest.raises(Invalid, match="damaged"):
        read(xls([NAMES, *ROWS])[:900])


@pytest.mark.parametrize("write", [xlsx, xls])
@pytest.mark.parametrize(
    ("number_format", "stored", "exported"),
    [
        ("0%", [0.4, 0.07, 0.123456789], ["40%", "7%", "12.3456789%"]),
        ("0.0%;[Red]-0.0%", [-0.5, 1], ["-50%", "100%"]),
        ('0"%"', [40, 7.5], ["40%", "7.5%"]),
        ("00000", [501, 10001], ["00501", "10001"]),
        ('"A"000\\-00', [501, 1234567], ["A005-01", "A12345-67"]),
        ("#,##0,", [1234567, 2000], ["1234.567", "2"]),
        ('"$"#,##0.00', [5.555, 1200], ["5.555", "1200"]),
        ("0.00E+00", [12345.678, 2], ["12345.678", "2"]),
    ],
)
def test_number_formats(read, write, number_format, stored, exported):
    sheet, export = (
        write([["n", "x"], *enumerate(stored)], number_format),
        read(column_of(*exported)),
    )
    assert values(read(sheet)) == values(read(sheet, export.columns)) == values(export)
    assert read(sheet).columns == export.columns


@pytest.mark.parametrize("write", [xlsx, xls])
def test_merged_cells_hold_their_value(read, write):
    rows = [
        ["Results"],
        ["x", "size", None],
        [None, "w", "h"],
        ["a", 1, 2],
        [None, 3, 4],
        ["b", 5, 6],
        [None, 7, 9],
    ]
    merged = [(0, 0, 0, 2), (1, 2, 0, 0), (1, 1, 1, 2), (3, 4, 0, 0), (5, 6, 0, 0)]
    table = read(write(rows, merged=merged))
    assert (list(table.frame), values(table)) == (["x", "size w", "size h"], list("aabb"))
    assert_same(read(write(rows, merged=merged), table.columns).frame, table.frame)


def test_a_formula_with_no_saved_value_is_refused(read):
    content = workbook(data=[["n", "x"], [1, 5], [2, "=A3*2"], [3, 7]])
    zeros = rezipped(content, b"<v />", b"<v>0</v>")
    for unsaved in (content, zeros):
        with pytest.raises(Invalid, match=r"Cell B3 holds a formula.*save it") as caught:
            read(unsaved)
        assert (caught.value.row, caught.value.column) == (3, "x")
    assert values(read(rezipped(content, b"<v />", b"<v>4</v>"))) == [5, 4, 7]
    assert values(read(rezipped(zeros, b'fullCalcOnLoad="1"', b""))) == [5, 0, 7]
    assert values(read(content, read("n\n1\n").columns), "n") == [1, 2, 3]


def test_a_formula_in_a_row_that_is_left_out_does_no_harm(read):
    table = read(workbook(data=[["n", "x"], [1, 5], [2, 6], [3, 7], ["Total", "=SUM(B2:B4)"]]))
    assert (values(table), codes(table)) == ([5, 6, 7], ["totals_row"])


def test_rows_and_columns_keep_their_numbers_off_the_corner(read):
    content = workbook(
        data=[[], [], [None, None, "n", "x"], [None, None, 1, 2], [None, None, 3, "a"]]
    )
    with pytest.raises(Invalid, match="Row 5, column 'x'"):
        read(content, types=["x:number"])

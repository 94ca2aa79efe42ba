"""Types, numbers, dates and missing values."""

import random
import struct
from datetime import datetime, timedelta

import pytest

from foldwise.errors import Invalid
from tests.tables.files import codes, column_of, types, values

MEASURES = [f"{n}.5" for n in range(30)]
WEIGHTS = [f"{n} kg" for n in range(30)]


@pytest.mark.parametrize(
    ("cells", "kind", "expected", "warned"),
    [
        (["00501", "10001", "nan"], "category", ["00501", "10001", None], []),
        (["0x10", "0x11"], "category", ["0x10", "0x11"], []),
        (["1.2.3", "1.10.2"], "category", ["1.2.3", "1.10.2"], []),
        (["NA", "EU", "APAC"], "category", ["NA", "EU", "APAC"], ["na_kept"]),
        (["NA", "MALE", "FEMALE"], "category", [None, "MALE", "FEMALE"], []),
        (["NA", "YES", "NO"], "category", [None, "YES", "NO"], []),
        (["None", "Low", "-", "Na"], "category", ["None", "Low", "-", "Na"], []),
        (["Aa", " Aa ", "AA"], "category", ["Aa", "Aa", "AA"], ["similar_categories"]),
        (["", "NA"], "category", [None, None], []),
        (["None", "1", "-", "+2"], "number", [None, 1, None, 2], []),
        (["0", "1"], "number", [0, 1], []),
        (["true", "FALSE", ""], "boolean", [True, False, None], []),
        (["9223372036854775807", "1"], "number", [2**63 - 1, 1], []),
        (["9007199254740993", ""], "category", ["9007199254740993", None], ["huge_integers"]),
        (["1" * 30, "1"], "category", ["1" * 30, "1"], ["huge_integers"]),
        (["1e300", "1"], "number", [1e300, 1], []),
        (["inf", "-Infinity", "1e999", "2"], "number", [None, None, None, 2], ["stray_value"]),
        (["$5", "-$1,200.50", "($3)"], "number", [5, -1200.5, -3], ["sign_removed"]),
        (["5%", "7.5 %"], "number", [5, 7.5], ["sign_removed"]),
        (["$5", "€7"], "category", ["$5", "€7"], []),
        (["12 kg", "13 kg"], "category", ["12 kg", "13 kg"], ["units_in_cells"]),
        ([*WEIGHTS, "?"], "number", [*range(30), None], ["sign_removed"]),
        ([*WEIGHTS, "500"], "category", [*WEIGHTS, "500"], ["units_in_cells"]),
        ([*WEIGHTS, "3 lb"], "category", [*WEIGHTS, "3 lb"], ["units_in_cells"]),
        (["1,234", "1,234,567", "12,34,567"], "number", [1234, 1234567, 1234567], []),
        (["1.5", "2,5", "3.5"], "number", [1.5, 2.5, 3.5], ["mixed_decimals"]),
        (["1", "2"] * 30 + ["3+"] * 2, "category", ["1", "2"] * 30 + ["3+"] * 2, ["mixed_column"]),
        (["2024-01", "2024-02"], "datetime", ["2024-01-01T00:00:00", "2024-02-01T00:00:00"], []),
        (["01.02.2024"], "datetime", ["2024-02-01T00:00:00"], []),
        (["2024年1月5日"], "datetime", ["2024-01-05T00:00:00"], []),
    ],
)
def test_column(read, cells, kind, expected, warned):
    table = read(column_of(*cells))
    assert (types(table)["x"], values(table), codes(table)) == (kind, expected, warned)
    assert table.columns[1].distinct == len(set(expected) - {None})
    assert values(read(column_of(*cells), table.columns)) == expected


def test_free_text_is_told_from_long_labels(read):
    assert types(read(column_of(*(f"this was visit {n} here" for n in range(9)))))["x"] == "text"
    labels = [f"paid by method {letter}" for letter in "abcdef"] * 9
    assert types(read(column_of(*labels)))["x"] == "category"


def test_a_stray_word_is_named_and_either_option_settles_it(read):
    content = column_of(*MEASURES, "broken")
    table = read(content)
    assert values(table)[-2:] == [29.5, None]
    assert table.warnings[0].message.startswith("Row 32, column 'x' holds 'broken'")
    assert read(content, missing=["broken"]).warnings == []
    assert values(read(content, types=["X:category"]))[-2:] == ["29.5", "broken"]
    with pytest.raises(Invalid, match="Row 32, column 'x' holds 'broken'"):
        read(content, types=["x:number"])


def test_an_odd_row_number_is_still_a_label(read):
    table = read(column_of(*range(1, 150), "150b"))
    assert (values(table)[-1], codes(table)) == ("150b", ["mixed_column"])


def test_an_impossible_date_is_named(read):
    table = read(column_of("13/01/2024", "14/01/2024", "15/01/2024", "31/02/2024"))
    assert (values(table)[-1], codes(table)) == (None, ["stray_value"])


def test_a_sentinel_is_pointed_out_but_never_guessed(read):
    content = column_of("2,6", "-200", "1,5", "-200,0", sep=";")
    table = read(content)
    assert values(table) == [2.6, -200, 1.5, -200]
    assert "set missing to -200" in table.warnings[0].message
    table = read(content, missing=["-200"])
    assert (values(table), table.warnings) == ([2.6, None, 1.5, None], [])
    assert values(read(column_of("-200.0"), table.columns)) == [None]
    assert read(column_of("-200", "-150", "3")).warnings == []


def test_na_can_be_settled_either_way(read):
    assert values(read(column_of("NA", "EU"), missing=["NA"])) == [None, "EU"]
    assert values(read(column_of("NA", "other"), missing=["!NA"])) == ["NA", "other"]


def test_ambiguous_dates_are_reported_and_the_option_settles_them(read):
    content = column_of("01/01/2024", "01/02/2024", "03/04/2024")
    (warning,) = read(content).warnings
    assert warning.message.startswith("Row 3, column 'x' holds '01/02/2024'")
    assert "date_format" in warning.message
    for spelling, second in [("%d/%m/%Y", "2024-02-01"), ("%m/%d/%Y", "2024-01-02")]:
        table = read(content, date_format=spelling)
        assert (values(table)[1][:10], table.warnings) == (second, [])


def test_dates_that_look_like_numbers_need_an_option(read):
    table = read(column_of("20240131", "20240201"), date_format="%Y%m%d")
    assert (values(table)[0], types(table)["n"]) == ("2024-01-31T00:00:00", "number")
    serials = "start,n\n45306,1\n45306.5,2\n"
    assert codes(read(serials)) == ["possible_dates"]
    assert values(read(serials, types=["start:datetime"]), "start")[1] == "2024-01-15T12:00:00"


@pytest.mark.parametrize("name", ["date", "Order Date", "shipDate", "BIRTHDATE", "Lieferdatum"])
def test_day_numbers_under_the_name_of_a_date_are_dates(read, name):
    content = f"{name},n\n45306,1\nNA,2\n45306.5,3\n"
    table = read(content)
    assert values(table, name) == ["2024-01-15T00:00:00", None, "2024-01-15T12:00:00"]
    assert codes(table) == ["number_like_dates"]
    assert values(read(content, types=[f"{name}:number"]), name)[0] == 45306


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("candidate", (45306, 45307)),
        ("sales_to_date", (45306, 45307)),
        ("date", (3, 45307)),
        ("date", (19000, 19500)),
    ],
)
def test_other_numbers_are_not_day_numbers(read, name, cells):
    assert types(read(f"{name},n\n{cells[0]},1\n{cells[1]},2\n"))[name] == "number"


@pytest.mark.parametrize(("cell", "sep"), [("1,234", ","), ("1,234", ";"), ("1.234", ";")])
def test_ambiguous_marks_are_reported_and_the_option_settles_them(read, cell, sep):
    content = column_of(cell, "7", sep=sep)
    assert codes(read(content)) == ["ambiguous_decimal"]
    for mark in ".,":
        table = read(content, decimal=mark)
        assert (values(table)[0], table.warnings) == (1.234 if mark in cell else 1234, [])


def test_other_columns_settle_the_decimal_mark(read):
    assert values(read("a;x\n0,5;1.234\n2,25;12\n")) == [1234, 12]
    assert values(read("a;x\n0.5;1.234\n2.25;12\n")) == [1.234, 12]


def test_a_unit_is_removed_on_request(read):
    table = read(column_of("12 kg", "13.5kg"), types=["x:number"])
    assert values(table) == values(read(column_of("12kg", "13.5"), table.columns)) == [12, 13.5]


def test_types_names_an_unknown_column(read):
    with pytest.raises(Invalid, match="Did you mean 'weight'"):
        read("weight\n1\n", types=["wieght:number"])


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("wide", [False, True])
def test_numbers_are_correctly_rounded(read, mark, wide):
    rng = random.Random(0)
    numbers = [
        struct.unpack("d", rng.randbytes(8))[0] if wide else rng.random() for _ in range(999)
    ]
    texts = [f"{number:.25e}" for number in numbers if number == number]
    table = read(column_of(*(text.replace(".", mark) for text in texts), sep=";"))
    assert values(table) == [float(text) for text in texts]


@pytest.mark.parametrize("spelling", ["%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d %B %Y %X"])
def test_random_moments_survive(read, spelling):
    rng = random.Random(0)
    moments = [
        datetime(1900, 1, 1) + timedelta(seconds=rng.randrange(6 * 10**9)) for _ in range(999)
    ]
    table = read(column_of(*(moment.strftime(spelling) for moment in moments)))
    assert values(table) == [moment.isoformat() for moment in moments]


def test_cells_far_down_a_long_file_still_count(read):
    rows = [f"{n},{n},{n},w{n}\n" for n in range(100_000)]
    table = read("a,b,c,d\n" + "".join(rows) + "1.5,007,NA,w1\n")
    assert list(types(table).values()) == ["number", "category", "number", "category"]
    assert table.frame.iloc[-1].fillna("gone").tolist() == [1.5, "007", "gone", "w1"]
    assert [column.distinct for column in table.columns] == list(table.frame.nunique())


def test_warnings_of_one_kind_are_gathered(read):
    rows = [[f"c{n}" for n in range(40)], *([cell] * 40 for cell in ("1", "2", "-999"))]
    table = read("\n".join(map(",".join, rows)))
    assert len(table.warnings) == 6
    assert "'c39'" in table.warnings[-1].message

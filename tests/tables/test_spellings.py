"""However the table is written, it reads as the clean one."""

import csv
import gzip
import json
import re
import unicodedata

import pyarrow as pa
import pytest

from foldwise.tables.rows import to_rows
from tests.tables.files import (
    NAMES,
    ROWS,
    assert_same,
    clean_frame,
    codes,
    parquet,
    text,
    types,
    workbook,
)

CLEAN = text()
HEADER, BODY = CLEAN.split("\n", 1)
RECORDS = to_rows(clean_frame())
LINES = "\n".join(map(json.dumps, RECORDS))


def european(thousands):
    return lambda value: f"{value:,}".translate({ord(","): thousands, ord("."): ","})


def aligned():
    rows = csv.reader(text(missing="NA").splitlines())
    return "\n".join("".join(cell.ljust(16) for cell in row) for row in rows)


SILENT = {
    "clean": CLEAN,
    "semicolons": text(";"),
    "tabs": text("\t"),
    "pipes": text("|"),
    "aligned": aligned(),
    "single spaces": text(" ", missing="NA"),
    "space after separator": text("|")
    .replace("|", ", ")
    .replace("first, second", '"first, second"'),
    "spaces around": text(";").replace(";", " ; "),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "sep line": "sep=;\n" + text(";"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": f"{HEADER},\n{BODY}",
    "trailing separator in the rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3).rstrip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": text("\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-16 with no mark": CLEAN.encode("utf-16-le"),
    "empty rows": "\n" + CLEAN.replace("\n3,", "\n\n  \n3,") + ",,,,,\n\n",
    "one decomposed accent": CLEAN.replace("ü", "u\u0308", 1),
    "all decomposed": unicodedata.normalize("NFD", CLEAN),
    "no-break spaces": CLEAN.replace("São ", "\xa0São\xa0"),
    "decimal commas": text(";", european("")),
    "quoted decimal commas": text(",", european("")),
    "thousands commas": text(number="{:,}".format),
    "thousands points": text(";", european(".")),
    "thousands spaces": text(";", european("\u202f")),
    "thousands apostrophes": text(number=lambda value: f"{value:,}".replace(",", "'")),
    "exponents": text(number="{:.10E}".format),
    "accountants' negatives": CLEAN.replace("-7.5", "(7.5)"),
    "trailing minus": CLEAN.replace("-7.5", "7.5-"),
    "typographic minus": CLEAN.replace("-7.5", "−７.５"),
    "boolean case": CLEAN.replace("True", "TRUE", 1).replace("False", "false"),
    **{f"missing as {m}": text(missing=m) for m in ("NA", "n/a", "NULL", "?", " ", "#DIV/0!")},
    **{
        f"dates as {spelling}": text(date=spelling)
        for spelling in (
            *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m/%d/%y", "%Y/%m/%d", "%d %b %Y"),
            *("%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y %H:%M:%S", "%m/%d/%Y %I:%M %p"),
            *("%Y-%m-%dT%H:%M:%S.%f", "%Y-%m-%d %H:%M"),
        )
    },
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "json": json.dumps(RECORDS, indent=2),
    "json in a wrapper": json.dumps({"count": 6, "rows": RECORDS}),
    "json in a fence": f"```json\n{json.dumps(RECORDS)}\n```",
    "json with NaN": json.dumps(RECORDS).replace("null", "NaN", 1),
    **{
        f"json by {orient}": clean_frame().to_json(orient=orient, date_format="iso")
        for orient in ("split", "columns", "index")
    },
    "json lines": LINES,
    "json lines with a key respelled": LINES[::-1].replace("ytic", "YTIC", 1)[::-1],
    "gzipped json lines": gzip.compress(LINES.encode()),
    "xlsx": workbook(data=[NAMES, *ROWS]),
    "xlsx off the corner": workbook(data=[[], *([None, *row] for row in [NAMES, *ROWS])]),
    "parquet": parquet(pa.Table.from_pandas(clean_frame().set_axis([9, 4, 7, 1, 2, 0]))),
}

REPORTED = {
    "title": ("Sales report, 2024\n\n" + CLEAN, "title_rows", [1]),
    "padded title": ("Sales,,,,,\n,,,,,\n" + CLEAN, "title_rows", [1]),
    "title over semicolons": ("Sales, all\n" + text(";", european("")), "title_rows", [1]),
    "export details": ("Exported:,2024-05-01\nBy:,me\n" + CLEAN, "title_rows", [1, 2]),
    "comments": ("# one\n# two, three\n" + CLEAN, "title_rows", [1, 2]),
    "group names": ("Who,,What,,,\n" + CLEAN, "title_rows", [1]),
    "units": (f"{HEADER}\n,,EUR,,,\n{BODY}", "units_row", [2]),
    "totals": (CLEAN + "Total,,1021731,,,\n", "totals_row", [8]),
    "totals with no label": (CLEAN + "21,,1021731,,,\n", "totals_row", [8]),
    "notes": (CLEAN + "\nSource: the ledger\n", "note_rows", [9]),
    "header again": (CLEAN.replace("\n3,", f"\n{HEADER}\n3,"), "repeated_header", [4]),
    "xlsx title": (workbook(data=[["Sales"], [], NAMES, *ROWS]), "title_rows", [1]),
    "xlsx totals": (workbook(data=[NAMES, *ROWS, ["Total", None, 5]]), "totals_row", [8]),
}


@pytest.mark.parametrize("name", SILENT)
def test_spelling_gives_the_clean_table(read, name):
    table = read(SILENT[name])
    assert_same(table.frame, clean_frame())
    assert table.warnings == []
    assert_same(read(SILENT[name], table.columns).frame, clean_frame())
    assert_same(read(SILENT[name], read(CLEAN).columns).frame, clean_frame())


@pytest.mark.parametrize("name", REPORTED)
def test_rows_that_are_not_data_are_left_out_and_named(read, name):
    content, code, rows = REPORTED[name]
    for table in (read(content), read(content, read(CLEAN).columns)):
        assert_same(table.frame, clean_frame())
        assert codes(table)[-1] == code
        assert re.search(rf"[Rr]ow {rows[0]}\b.*(header|skip_rows)", table.warnings[-1].message)
    assert read(content).read_as.skipped_rows == rows


def test_columns_are_described(read):
    table = read(CLEAN)
    assert list(types(table).values()) == [
        *("number", "category", "number", "datetime", "boolean", "category")
    ]
    assert [column.distinct for column in table.columns] == list(clean_frame().nunique())
    assert table.columns[2].model_dump() == {
        "name": "amount",
        "type": "number",
        "missing": 1,
        "distinct": 5,
    }


def test_read_as_shows_what_was_decided(read):
    content = gzip.compress((text(";", european("."), "%d/%m/%Y") + "\n").encode("cp1252"))
    assert read(content).read_as.model_dump() == {
        "format": "csv",
        "compression": "gzip",
        "encoding": "cp1252",
        "separator": ";",
        "decimal": ",",
        "header": True,
        "header_row": 1,
        "empty_rows": 1,
        "date_formats": {"signup": "%d/%m/%Y"},
    }


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_no_header(read, separator):
    table = read(text(separator, names=None))
    assert_same(table.frame, clean_frame().set_axis([f"column_{n}" for n in range(1, 7)], axis=1))
    assert table.read_as.header is False

"""One small table, and ways to write and inspect it."""

import csv
import io
import zipfile
from datetime import datetime

import openpyxl
import pandas as pd
import pyarrow.parquet as pq

from foldwise.tables.rows import to_rows

NAMES = ["id", "city", "amount", "signup", "active", "note"]
ROWS = [
    [1, "Zürich", 1234.5, datetime(2024, 1, 15), True, "first, second"],
    [2, "São Paulo", 20500.75, datetime(2024, 2, 20), False, "café crème"],
    [3, "Köln", None, datetime(2024, 3, 25), True, 'say "hi"'],
    [4, "Zürich", -7.5, datetime(2024, 4, 2), False, None],
    [5, "Köln", 1000000.25, datetime(2024, 12, 31), True, "plain"],
    [6, "Málaga", 3.0, datetime(2023, 7, 4), False, "plain"],
]


def clean_frame():
    return pd.DataFrame(ROWS, columns=NAMES).astype({"signup": "datetime64[us]"})


def text(sep=",", number=str, date="%Y-%m-%d", missing="", rows=ROWS, names=NAMES, **dialect):
    def spell(value):
        if isinstance(value, datetime):
            return value.strftime(date)
        return missing if value is None else number(value) if type(value) is float else value

    out = io.StringIO()
    writer = csv.writer(out, delimiter=sep, lineterminator="\n", **dialect)
    writer.writerows([names] * bool(names) + [[spell(value) for value in row] for row in rows])
    return out.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def rezipped(content, old, new):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(out, "w", 8) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return out.getvalue()


def parquet(table, **options):
    out = io.BytesIO()
    pq.write_table(table, out, **options)
    return out.getvalue()


def column_of(*cells, sep=","):
    """A file whose column `x` holds these cells."""
    return text(sep, rows=list(enumerate(cells)), names=["n", "x"])


def values(table, name="x"):
    return [row[name] for row in to_rows(table.frame)]


def types(table):
    return {column.name: column.type for column in table.columns}


def codes(table):
    return [warning.code for warning in table.warnings]


def assert_same(frame, expected):
    pd.testing.assert_frame_equal(frame, expected, check_exact=True)

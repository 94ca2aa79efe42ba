"""JSON rows."""

import json
import math
from datetime import datetime

import pytest

from foldwise.errors import Invalid
from foldwise.schemas.datasets import Column
from foldwise.tables.rows import RowReader, to_frame, to_rows
from tests.tables.files import assert_same, clean_frame, text


def column(kind, name="x", **hints):
    return Column(name=name, type=kind, missing=0, distinct=0, **hints)


def one(value, kind, **hints):
    (read,) = RowReader([column(kind, **hints)]).read([{"x": value}])["x"]
    return read


def test_rows_go_round(read):
    columns = read(text()).columns
    rows = json.loads(json.dumps(to_rows(clean_frame()), allow_nan=False))
    loose = [{name.upper(): row[name] for name in reversed(row)} | {"more": [1]} for row in rows]
    lists = [list(row.values()) for row in rows]
    for sent in (rows, loose, lists, [rows[0], loose[1], *lists[2:]]):
        frame = to_frame(RowReader(columns).read(sent), columns)
        assert_same(frame, clean_frame().astype({"id": float}))


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        (1, "number", 1.0),
        (True, "number", 1.0),
        ("2.5", "number", 2.5),
        (" 1,234.5 ", "number", 1234.5),
        (1, "category", "1"),
        (1.0, "category", "1"),
        (1.5, "category", "1.5"),
        (True, "category", "true"),
        (" Zu\u0308rich ", "category", "Zürich"),
        ("None", "category", "None"),
        (0, "boolean", False),
        ("Yes", "boolean", True),
        (" true", "boolean", True),
        ("31 Jan 2024", "datetime", datetime(2024, 1, 31)),
    ],
)
def test_values(value, kind, expected):
    read = one(value, kind)
    assert (read, type(read)) == (expected, type(expected))


@pytest.mark.parametrize("value", [None, "", " ", "NA", "n/a", "#N/A", math.nan])
def test_missing_has_one_meaning(value):
    assert math.isnan(one(value, "number"))
    for kind in ("category", "text", "boolean", "datetime"):
        assert one(value, kind) is None


def test_stored_hints_apply():
    assert one("NA", "category", kept_values=["NA"]) == "NA"
    assert math.isnan(one(-200, "number", missing_values=["-200"]))
    assert one("1,234", "number", decimal=",") == one("1.234", "number", decimal=",") == 1.234
    assert one("5%", "number", unit="%") == 5
    assert one("01/02/2024", "datetime", date_format="%d/%m/%Y") == datetime(2024, 2, 1)


@pytest.mark.parametrize("kind", ["number", "category", "boolean", "datetime"])
def test_rows_and_files_agree(read, kind):
    columns = [column(kind, missing_values=["-9"])]
    for value in (
        *(0, 1, -9, -9.0, 2.5, 10**20, True, "", "-", "NA", "007", "1e3", "1_0", "٣", "a\xa0b"),
        *("e\u0301", "y", "2024-02-30", "2024-01-31 10:00", "2024-01-31T10:00:00.123456789Z"),
    ):
        try:
            expected = to_rows(read(json.dumps([{"x": value}]), columns).frame)
        except Invalid:
            with pytest.raises(Invalid):
                RowReader(columns).read([[value]])
        else:
            assert to_rows(to_frame(RowReader(columns).read([[value]]), columns)) == expected


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        ("lots", "number"),
        (math.inf, "number"),
        ("Infinity", "number"),
        (10**400, "number"),
        ([1], "number"),
        ({"a": 1}, "category"),
        (math.inf, "category"),
        (2, "boolean"),
        ("01/02/2024", "datetime"),
        ("0001-01-01T00:00:00+05:00", "datetime"),
        (5, "datetime"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_value_is_named(value, kind):
    with pytest.raises(Invalid, match="Row 2, column 'x' holds"):
        RowReader([column(kind)]).read([[None], [value]])


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ([1], "Row 2 has 1 values, but the model takes 2"),
        ({"x": 1}, "Row 2 lacks the column 'y'"),
        ("xy", "Row 2 must be an object or a list"),
        ([1, "\ud800"], "not valid Unicode"),
    ],
    ids=["short", "lacking", "text", "surrogate"],
)
def test_a_bad_row_is_named(row, problem):
    with pytest.raises(Invalid, match=problem):
        RowReader([column("number"), column("category", "y")]).read([{"x": 1, "y": "a"}, row])

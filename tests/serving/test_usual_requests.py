import asyncio
import json
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import orjson
import pytest

from foldwise.models.cache import ModelCache
from foldwise.schemas.datasets import Column
from foldwise.serving.inputs import InputValidator
from foldwise.serving.outputs import PREDICTIONS, WITH_PROBABILITIES
from foldwise.serving.usual_requests import UsualRequests
from foldwise.settings import Settings
from foldwise.store.database import Database
from foldwise.tables.rows import RowReader
from tests.server import ok
from tests.serving.deployed import ROWS, deployed


def column(name, kind, missing=0, **more):
    return Column(name=name, type=kind, missing=missing, distinct=2, **more)


ROW = {"größe [cm]": 1.5, "gappy": 2, "area": "north", "zip": "1", "ok": True}
ROW |= {"day": "2024-02-29", "note": "late parcel"}
KINDS = ["number", "number", "category", "category", "boolean", "datetime", "text"]
COLUMNS = [column(n, kind, n in ("gappy", "zip")) for n, kind in zip(ROW, KINDS, strict=True)]
KNOWN = {"area": frozenset(["north", "Süd", " x", None]), "zip": frozenset(["1", "", None])}
CELLS = [0, 1, -10, 10.0, 10.000001, 0.1 + 0.2, 2**53 + 1, 10**30, 5e-324, True, None, [1], {}]
CELLS += ["", "1", "north", "NORTH", "Süd", " x", " late ", "N/A", "2024-01-02T03:04", "1/2/2024"]


def readers(columns=COLUMNS):
    validator = InputValidator(SimpleNamespace(columns=columns), KNOWN, imputes=True)
    validator.ranges["größe [cm]"] = (-10, 10)
    return UsualRequests(columns, validator.usual), validator


@pytest.mark.parametrize("size", [1, 40])
@pytest.mark.parametrize("form", [dict, lambda row: list(row.values())])
def test_what_it_takes_is_read_as_the_row_reader_does_with_the_same_warnings(size, form):
    (usual, validator), taken = readers(), set()
    for name in ROW:
        for cell in CELLS:
            body = json.dumps({"rows": [ROW] * (size - 1) + [form(ROW | {name: cell})]}).encode()
            if found := usual.read(body, True):
                expected, unusual = RowReader(COLUMNS).read(orjson.loads(body)["rows"]), {}
                validator.check(expected, unusual)
                validator.check_gaps_and_ranges(found[0], noted := {})
                assert noted == unusual, (name, cell)
                np.testing.assert_equal({n: list(c) for n, c in found[0].items()}, expected)
                taken.add((name, repr(cell)))
    assert {name for name, _ in taken} == set(ROW)
    assert {("gappy", "None"), ("zip", "None"), ("größe [cm]", "-10"), ("area", "'Süd'")} <= taken


def test_any_other_body_is_left_to_the_general_code():
    usual, row = readers()[0], json.dumps(ROW | {"id": {"other": [1]}}).encode()
    assert usual.read(b'{"rows": [%b]}' % row, True)[1] == PREDICTIONS
    assert usual.read(b'{"probabilities": true, "rows": [%b]}' % row, True)[1] == WITH_PROBABILITIES
    assert usual.read(b'{"rows": [%b]}' % row, False) is None  # long text belongs in a thread
    changes = [(b"1.5", b"NaN"), (b": 2,", b": 1e999,"), (b"late", b"\xff"), (b"late", rb"\ud800")]
    changes += [(b"[1]", b"[" * 10**7 + b"]" * 10**7), (b'"ok"', b'"OK"')]
    for body in (
        *(b'{"rows": [%b]}' % row.replace(*change) for change in changes),
        *(b'{"rows": [%b], "explain": true}' % row, b"[%b]" % row, b'{"rows": []}', b"", b"{"),
    ):
        assert usual.read(body, True) is None, body


@pytest.mark.parametrize(
    "extra",
    [
        column("n", "number", missing_values=["5"]),
        column("n", "number", time_of_day=True),
        column('15" screens', "number"),
    ],
)
def test_columns_that_it_does_not_cover(extra):
    body = json.dumps({"rows": [ROW | {extra.name: 5}]}).encode()
    assert readers([*COLUMNS, extra])[0].read(body, True) is None


@pytest.mark.parametrize("size", [1, 1000])
def test_a_served_model_takes_its_usual_rows_and_answers_as_by_the_general_code(server, size):
    model, rows = deployed(server), [ROWS[0] | {"age": 1e6}, *ROWS * 25][:size]
    db = Database(str(server.settings["db"]))
    with closing(db), closing(ModelCache(db, Settings(), None)) as cache:
        loaded = asyncio.run(cache.get(model.id))
        assert loaded.usual_requests.read(orjson.dumps({"rows": rows}), size == 1)
    general = ok(model.post("predict", json={"rows": rows}, params={"probabilities": True}))
    assert model.predict(rows, probabilities=True) == general
    assert [each["code"] for each in general["warnings"]] == ["out_of_range"]


@pytest.mark.parametrize("known", [{None}, {" north"}])
def test_a_column_with_no_usual_category_is_left_to_the_row_reader(known):
    usual = UsualRequests([column("area", "category", missing=1)], {"area": frozenset(known)})
    assert usual.read(b'{"rows": [["north"]]}', is_short=True) is None

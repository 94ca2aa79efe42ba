"""A long JSON body gives what a short one does, and is never parsed or held whole."""

import json
import random

import numpy as np
import pytest

from foldwise.api import bodies, long_body
from foldwise.errors import Invalid
from foldwise.schemas.lazy_list import MOST_VALUES_HELD, LazyList
from foldwise.schemas.predict import RowSource
from foldwise.schemas.protocols import InferRequest
from tests.server import ok, problem
from tests.serving.deployed import FEATURES, NEW, ROWS, deployed

CELLS = [1, -2.5, None, True, float("nan"), 2**70, "},{", "],[", '"}, {"', "\\", '\\"', "é" * 30]
TYPOS = [b"", b",", b",,", b"]", b"}", b"[", b"{", b'"', b":", b"\\", b"\n", b"x", b"\xff", b" 1"]
TIMES = MOST_VALUES_HELD // FEATURES.size + 1
NAMES = list(FEATURES)
MANY = ROWS * TIMES


def document(rng, depth=4):
    if not depth or rng.random() < 0.05 * (5 - depth) ** 2:
        return rng.choice(CELLS)
    items = [document(rng, depth - 1) for _ in range(rng.randrange(7))]
    keys = ["rows", "", "a,", '"', "k" * 40, "b"]
    return items if rng.random() < 0.6 else dict(zip(keys, items, strict=False))


def outcome(parse, *args):
    try:
        return json.dumps(parse(*args), default=list)
    except Invalid as error:
        return error.detail


@pytest.mark.parametrize("piece", [1, 25, 120])
def test_pieces_give_the_value_or_the_refusal_of_the_whole(piece, monkeypatch):
    monkeypatch.setattr(long_body, "_PIECE", piece)
    rng, refused = random.Random(piece), 0
    for _ in range(300):
        text = json.dumps(document(rng), indent=rng.choice([None, 1]), ensure_ascii=False)
        body = (rng.choice(["", "\ufeff", " \n"]) + text).encode()
        if rng.random() < 0.7:
            at = rng.randrange(len(body) + 1)
            body = body[:at] + rng.choice(TYPOS) + body[at + rng.choice([0, 1, 3, len(body)]) :]
        expected = outcome(bodies.parse_json, body)
        assert outcome(long_body.parse, body, bodies.parse_json, RowSource.row_paths) == expected
        refused += "not valid JSON" in expected
    assert 50 < refused < 250


def test_tensors_are_lazy_and_never_parsed_whole(monkeypatch):
    monkeypatch.setattr(long_body, "_PIECE", 50)
    body, sizes = {"inputs": [{"data": list(range(99)), "shape": [99] * 50}] * 2}, []

    def loads(text):
        sizes.append(len(text))
        return json.loads(text)

    parsed = long_body.parse(json.dumps(body).encode(), loads, InferRequest.row_paths)
    assert [type(value) for value in parsed["inputs"][1].values()] == [LazyList, list]
    assert json.dumps(parsed, default=list) == json.dumps(body)
    assert max(sizes) < 53


def test_predict_answers_keeps_and_warns_as_for_a_few_rows(server):
    churn, rows = deployed(server), [*ROWS[:-1], ROWS[-1] | {"region": "Mars", "age": "1,000.5"}]
    asked = {"probabilities": True, "keep": ["zip"]}
    few, many = churn.predict(rows, **asked), churn.predict(rows * TIMES, **asked)
    assert many["predictions"] == few["predictions"] * TIMES
    assert many["kept"]["zip"] == few["kept"]["zip"] * TIMES
    assert many["warnings"] == few["warnings"] != []
    np.testing.assert_allclose(many["probabilities"], few["probabilities"] * TIMES, rtol=1e-12)
    detail = problem(churn.post("predict", json=[*MANY, ROWS[0] | {"age": "old"}]), 422)
    assert detail.startswith(f"Row {len(MANY) + 1}, column 'age' holds 'old'")


def test_other_routes_take_lazy_rows(server):
    churn = deployed(server)
    expected = churn.pipeline.predict(FEATURES).tolist() * TIMES
    lists = [list(row.values()) for row in MANY]
    columns = {name: [row[name] for row in MANY] for name in NAMES}
    for body in ({"dataframe_split": {"columns": NAMES, "data": lists}}, {"inputs": columns}):
        assert ok(churn.post("invocations", json=body))["predictions"] == expected
    matrix = {"name": "x", "shape": [len(MANY), len(NAMES)], "datatype": "BYTES", "data": lists}
    reply = ok(server.http.post(f"/v2{churn.url}/infer", json={"inputs": [matrix]}))
    assert reply["outputs"][0]["data"] == expected
    known = [[*row, label] for row, label in zip(lists, [*NEW["churn"]] * TIMES, strict=True)]
    few, many = (ok(churn.post("score", json=rows)) for rows in (known[: len(ROWS)], known))
    assert (many["rows"], many["scores"]) == (len(MANY), pytest.approx(few["scores"]))

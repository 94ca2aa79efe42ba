import pytest

from tests.server import ok
from tests.serving.deployed import FEATURES, ROWS, deployed

NAMES, LISTS = list(ROWS[0]), [list(row.values()) for row in ROWS]
COLUMNS = {name: [row[name] for row in ROWS] for name in NAMES}
BACKWARDS = {"columns": NAMES[::-1], "data": [row[::-1] for row in LISTS], "index": [0] * len(ROWS)}


@pytest.mark.parametrize(
    "sent",
    [
        {"json": {"dataframe_split": BACKWARDS}},
        {"json": {"dataframe_split": {"data": LISTS}}},
        {"json": {"dataframe_split": {"columns": [0, 1, 2, 3, 4], "data": LISTS}}},
        {"json": {"dataframe_records": ROWS, "params": {}}},
        {"json": {"instances": ROWS}},
        {"json": {"inputs": LISTS}},
        {"json": {"inputs": COLUMNS}},
        {"content": FEATURES.to_csv(), "headers": {"content-type": "text/csv; charset=utf-8"}},
        {
            "content": FEATURES.to_parquet(),
            "headers": {"content-type": "application/vnd.apache.parquet"},
        },
    ],
)
def test_each_way_to_write_rows(server, sent):
    model = deployed(server)
    expected = model.pipeline.predict(FEATURES).tolist()
    assert ok(model.post("invocations", **sent))["predictions"] == expected


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({}, "exactly one"),
        ({"inputs": ROWS, "instances": ROWS}, "exactly one"),
        (ROWS, "should be an object"),
        ({"inputs": {}}, "none came"),
        ({"inputs": COLUMNS | {"age": [1]}}, "same number"),
        ({"dataframe_split": {"columns": NAMES, "data": [[1]]}}, "5 values"),
        ({"dataframe_records": [{"age": 1}]}, "'visits'"),
    ],
)
def test_errors_have_mlflows_shape(server, body, said):
    error = ok(deployed(server).post("invocations", json=body), 400)
    assert error["error_code"] == "BAD_REQUEST"
    assert said in error["message"]


def test_ping(server):
    ok(server.http.get(f"{deployed(server).url}/ping"))
    error = ok(server.http.get("/models/nobody/ping"), 404)
    assert error["error_code"] == "RESOURCE_DOES_NOT_EXIST"

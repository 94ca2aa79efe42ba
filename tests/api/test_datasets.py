import gzip
import io
import json

import pandas as pd
import pytest
from sklearn import datasets

from tests.server import ok, problem

CSV = "size,colour,ripe\n3.1,red,true\n,green,false\n3.3,red,true\n"


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_samples_are_scikit_learns_frames(server, name):
    served = pd.read_parquet(io.BytesIO(server.http.get(f"/datasets/{name}/download").content))
    expected = getattr(datasets, f"load_{name}")(as_frame=True).frame
    pd.testing.assert_frame_equal(served, expected, check_exact=True)
    assert "built-in" in problem(server.http.delete(f"/datasets/{name}"), 409)


def test_upload_preview_list_delete(server):
    reply = server.http.post("/datasets", files={"file": ("fruit.csv", CSV)})
    dataset = ok(reply, 201)
    assert (dataset["name"], dataset["rows"]) == ("fruit.csv", 3)
    assert [(c["name"], c["type"], c["missing"]) for c in dataset["columns"]] == [
        ("size", "number", 1),
        ("colour", "category", 0),
        ("ripe", "boolean", 0),
    ]
    path = reply.headers["location"]
    assert ok(server.http.get(path)) == dataset
    assert ok(server.http.get("/datasets?limit=1"))["items"] == [dataset]
    assert ok(server.http.get(f"{path}/rows?offset=1&limit=1")) == {
        "items": [{"size": None, "colour": "green", "ripe": False}],
        "total": 3,
    }
    assert ok(server.http.get(f"{path}/rows?offset=9"))["items"] == []
    ok(server.http.delete(path), 204)
    for gone in (path, f"{path}/rows", f"{path}/download"):
        assert dataset["id"] in problem(server.http.get(gone), 404)


def test_pages_run_on_from_uploads_into_samples(server):
    server.upload(CSV)
    whole = ok(server.http.get("/datasets?limit=1000"))
    paged = [
        item
        for offset in range(0, whole["total"], 2)
        for item in ok(server.http.get(f"/datasets?limit=2&offset={offset}"))["items"]
    ]
    assert paged == whole["items"]
    assert paged[-1]["id"] == "diabetes"


def test_a_raw_body_is_a_file_whatever_its_content_type(server):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = server.http.post("/datasets?name=x", content=gzip.compress(CSV.encode()), headers=form)
    assert ok(reply, 201)["columns"] == server.upload(CSV)["columns"]


@pytest.mark.parametrize(
    ("request_parts", "cause"),
    [
        ({"content": b""}, "no rows"),
        ({"files": {"data": ("a.csv", CSV)}}, "`file`"),
        ({"files": {"file": ("a.csv", CSV)}, "data": {"separator": ";"}}, "query"),
        ({"content": CSV, "params": {"seperator": ";"}}, "'separator'"),
        ({"content": CSV, "params": {"encoding": "no-such"}}, "encoding"),
    ],
)
def test_a_bad_upload_names_the_cause_and_stores_nothing(server, request_parts, cause):
    before = ok(server.http.get("/datasets"))["total"]
    assert cause in problem(server.http.post("/datasets", **request_parts), 422)
    assert ok(server.http.get("/datasets"))["total"] == before


def test_an_idempotency_key_stores_one_dataset(server):
    def send(content):
        return server.http.post("/datasets", content=content, headers={"Idempotency-Key": "up"})

    assert ok(send(CSV), 201) == ok(send(CSV), 201)
    assert "another file" in problem(send(CSV + "1,blue,true\n"), 409)


def test_a_dataset_shows_its_options_and_is_read_again_with_others(server):
    first = server.upload("zip,x\n1.10,-200\n2.5,3\n", name="air", missing="-200")
    assert (first["options"], first["can_reread"]) == ({"missing": ["-200"]}, True)
    again = server.http.post(f"/datasets/{first['id']}/reread", params={"types": "zip:category"})
    second = ok(again, 201)
    assert (second["name"], second["options"]) == ("air", {"types": ["zip:category"]})
    rows = [ok(server.http.get(f"/datasets/{d['id']}/rows"))["items"][0] for d in (first, second)]
    assert rows == [{"zip": 1.1, "x": None}, {"zip": "1.10", "x": -200}]
    assert "not kept" in problem(server.http.post("/datasets/iris/reread"), 409)


def test_a_bad_values_row_and_column_are_fields(server):
    reply = server.http.post("/datasets?types=x:number", content="n,x\n1,2\n2,lots\n")
    assert (ok(reply, 422)["row"], reply.json()["column"]) == (3, "x")


def test_json_lines_under_their_own_media_type(server):
    rows = ok(server.http.get("/datasets/iris/rows?limit=2"))["items"]
    reply = server.http.post(
        f"/models/{server.tune()['model_id']}/predict",
        content="\n".join(map(json.dumps, rows)),
        headers={"content-type": "application/jsonl"},
    )
    assert ok(reply)["predictions"] == [0, 0]

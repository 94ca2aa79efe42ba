"""Warnings about unusual input, and drift, on running servers."""

import asyncio
import gzip
import json
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import delete

from foldwise.errors import Unavailable
from foldwise.models.cache import ModelCache
from foldwise.models.drift_monitor import DriftMonitor
from foldwise.serving.drift.profile import PROFILE_FILE
from foldwise.serving.outputs import PREDICTIONS
from foldwise.settings import Settings
from foldwise.store import input_counts
from foldwise.store.database import Database
from foldwise.store.tables import Chunk
from foldwise.tables.rows import to_rows
from tests.server import Server, ok, problem
from tests.serving.deployed import Deployed, deployed
from tests.serving.fitting import customers

FRESH = customers(1000, seed=7)


def drifted(report):
    return [column["name"] for column in report["columns"] if column["drifted"]]


@pytest.mark.parametrize("rows", [1, 20, 1000])
@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"age": None, "zip": None}, None),  # training had gaps in these
        ({"visits": None, "region": None, "member": None}, "unexpected_missing"),
        ({"age": 4000, "visits": -500}, "out_of_range"),
    ],
)
def test_predict_names_columns_unlike_training(server, rows, changes, code):
    sent, model = to_rows(FRESH[:rows]), deployed(server)
    sent[-1] |= changes
    lines = "\n".join(map(json.dumps, sent))
    as_file = model.post("predict", content=lines, headers={"content-type": "application/jsonl"})
    for reply in (model.predict(sent), ok(as_file)):
        named = {(each["code"], each["message"].split("'")[1]) for each in reply["warnings"]}
        assert named == {(code, name) for name in changes if code}


def test_a_table_is_compared_without_counting_as_recent(server):
    model = Deployed(server)
    assert not ok(model.post("drift", content=FRESH.to_csv(index=False)))["drifted"]
    changed = server.upload(FRESH.assign(age=FRESH.age + 20, region="Mars", visits=None))
    report = ok(model.post("drift", json={"dataset": changed["id"]}))
    assert (report["rows"], drifted(report)) == (1000, ["age", "visits", "region"])
    _, visits, region, *_ = report["columns"]
    assert (visits["missing"], visits["training_missing"], region["unseen"]) == (1, 0, 1)
    assert report["prediction"]["drifted"]
    assert ok(model.post("drift", json={"rows": []}))["rows"] == 0
    assert ok(server.http.get(f"{model.url}/drift"))["rows"] == 0


def test_counts_add_up_across_replicas_and_survive_a_restart(tmp_path, location):
    with Server(tmp_path / "a", db=location, workers=1) as first:
        model = Deployed(first)
        ok(first.http.put("/aliases/churn", json={"model_id": model.id}))
        with Server(tmp_path / "b", db=location, workers=1) as second:
            for row in to_rows(FRESH[:5].assign(zip="secret")):
                ok(second.http.post("/models/churn/predict", json={"rows": [row]}))
            ok(second.http.post("/models/churn/predict", content=FRESH.to_csv(index=False)))
        model.predict(to_rows(customers(2000, seed=8)))
        report = ok(first.http.get("/models/churn/drift"))
        assert (report["rows"], report["drifted"]) == (3005, False)

        model.predict(to_rows(FRESH.assign(age=FRESH.age + 12)))  # a quarter of all rows
        assert drifted(ok(first.http.get("/models/churn/drift"))) == ["age"]
        metrics = first.http.get("/metrics").text
        assert 'foldwise_alias_predictions_total{alias="churn"} 3000.0' in metrics
        assert 'foldwise_drifted_columns{alias="churn"} 1.0' in metrics
    with closing(Database(str(location))) as db:
        [stored] = input_counts.read(db, model.id, ["counts/previous"])
    assert 0 < len(stored) < 2000 and b"secret" not in stored


def test_counts_wait_in_memory_while_the_database_fails(server, monkeypatch):
    def down(*_):
        raise Unavailable("down")

    model = Deployed(server)
    with closing(Database(str(server.settings["db"]))) as db:
        monitor = DriftMonitor(db, None)
        with closing(ModelCache(db, Settings(), None, monitor)) as cache:
            loaded = asyncio.run(cache.get(model.id))
            with monkeypatch.context() as patch:
                patch.setattr(db, "read", down)
                patch.setattr(db, "write", down)
                for _ in range(2):
                    loaded.predict_now(to_rows(FRESH[:50]), PREDICTIONS)
                    with pytest.raises(Unavailable):
                        monitor.flush()
            monitor.flush()
    assert ok(server.http.get(f"{model.url}/drift"))["rows"] == 100


def test_a_model_with_no_profile_and_no_dataset_serves_and_says_what_to_do(server):
    dataset = server.upload(customers(seed=9))["id"]
    model = Deployed(server, dataset=dataset, exclude=["tier", "spend"])
    with closing(Database(str(server.settings["db"]))) as db, db.write() as session:
        session.execute(delete(Chunk).filter_by(owner=model.id, name=PROFILE_FILE))
    ok(server.http.delete(f"/datasets/{dataset}"), 204)
    assert len(model.predict(to_rows(FRESH[:1].assign(visits=None)))["warnings"]) == 1
    assert "retrain" in problem(server.http.get(f"{model.url}/drift"), 409)


def test_a_model_of_the_first_format_gets_every_feature(tmp_path):
    formats = Path(__file__).parents[2] / "formats"
    frozen = json.loads((formats / "0001.json").read_text())
    (tmp_path / "foldwise.db").write_bytes(gzip.decompress((formats / "0001.db.gz").read_bytes()))
    with Server(tmp_path, workers=1) as server:
        http, url = server.http, "/models/returns"
        http.headers["Authorization"] = f"Bearer {frozen['key']}"
        model = ok(http.get(url))
        data = {"dataset": model["spec"]["dataset"]}
        ok(http.post(f"{url}/predict", json=data))
        report = ok(http.get(f"{url}/drift"))
        assert report["rows"] and not report["drifted"]
        assert "search.fit" in http.get(f"{url}/script").text
        job = server.finish(
            ok(http.post(f"{url}/retrain", json=data | {"search": False}), 202)["id"]
        )
        assert (job["best_params"], job["spec"]["inner_folds"]) == (model["params"], "follow")
        assert ok(http.post(f"{url}/compare", json=data, params={"with": job["model_id"]}))[
            "interval"
        ]

"""Finding a job again, sending a model's parameters back, and retraining."""

import pandas as pd
import pytest

from tests.reports.test_script import run
from tests.server import IRIS, ok, problem
from tests.serving.fitting import customers

SWAPS = {
    "estimator": "DummyClassifier",
    "steps": [{"name": "pca", "estimator": "PCA"}],
    "param_grid": [
        {"model": ["DummyClassifier"]},
        {"model": ["LogisticRegression"], "model__C": [0.5, 2], "pca__n_components": [2, 3]},
    ],
}
CHURN = {"target": "churn", "estimator": "LogisticRegression", "exclude": ["tier", "spend"]}


def model_of(server, job):
    return ok(server.http.get(f"/models/{job['model_id']}"))


def retrain(server, model_id, **body):
    return server.finish(ok(server.http.post(f"/models/{model_id}/retrain", json=body), 202)["id"])


def test_names_and_tags_reach_the_model_and_cost_no_fits(server):
    server.tune()
    job = server.tune(name="flowers", tags={"team": "a:b"})
    assert job["progress"]["reused"] == job["progress"]["total"]
    for route, found in (("/jobs", job["id"]), ("/models", job["model_id"])):
        [item] = ok(server.http.get(f"{route}?name=flowers&target=target&tag=team:a:b"))["items"]
        assert (item["id"], item["name"], item["tags"]) == (found, "flowers", {"team": "a:b"})
        problem(server.http.get(route, params={"tag": 'a"b:c'}), 422)
        problem(server.http.get(route, params={"name": "\0"}), 422)
    assert "key" in problem(server.http.post("/jobs", json=IRIS | {"tags": {"a:b": "c"}}), 422)


def test_a_models_params_can_be_sent_back_as_a_job(server):
    job = server.tune(**SWAPS)
    model = model_of(server, job)
    back = {"estimator": model["estimator"], "params": model["params"], "steps": SWAPS["steps"]}
    assert server.tune(**back, param_grid={})["best_score"] == job["best_score"]
    assert server.tune(**back, param_grid={"C": [7]})["best_params"]["C"] == 7


def test_a_models_script_outlives_its_job(server, tmp_path, monkeypatch):
    job = server.tune(**SWAPS)
    ok(server.http.delete(f"/jobs/{job['id']}"), 204)
    paths = [tmp_path / "model.py", tmp_path / "iris.parquet"]
    paths[0].write_bytes(server.http.get(f"/models/{job['model_id']}/script").content)
    paths[1].write_bytes(server.http.get("/datasets/iris/download").content)
    script = run([str(path) for path in paths], monkeypatch)
    assert script["best_score"] == pytest.approx(job["best_score"], abs=1e-12)
    assert script["holdout_scores"] == pytest.approx(job["holdout_scores"], abs=1e-12)


def test_retraining_is_the_first_request_on_new_data(server):
    asked = CHURN | {"param_grid": {"C": [0.01, 1]}, "name": "churn", "tags": {"a": "1"}}
    first = server.tune(dataset=server.upload(customers().assign(plan=1))["id"], **asked)
    refit = ok(server.http.post(f"/jobs/{first['id']}/models", json={"candidate": 0}), 202)
    refit = server.finish(refit["id"])
    ok(server.http.delete(f"/jobs/{first['id']}"), 204)
    new = customers(seed=5).assign(plan=lambda frame: frame.visits % 2)
    dataset = server.upload(pd.concat([new, new]))["id"]

    again, direct = (
        retrain(server, first["model_id"], dataset=dataset),
        server.tune(dataset=dataset, **asked),
    )
    assert (again["spec"], again["best_score"]) == (direct["spec"], direct["best_score"])
    assert "plan" in again["features"] and "plan" not in first["features"]
    assert (first["spec"]["duplicates"], again["spec"]["duplicates"]) == ("apart", "together")

    kept = retrain(server, first["model_id"], dataset=dataset, search=False, tags={"b": "2"})
    assert [each["params"] for each in server.results(kept["id"])] == [first["best_params"]]
    assert (kept["name"], kept["tags"]) == ("churn", {"a": "1", "b": "2"})
    other = retrain(server, refit["model_id"], dataset=dataset)
    assert (other["best_params"], other["spec"]["duplicates"]) == ({"C": 0.01}, "together")
    url = f"/models/{first['model_id']}/retrain"
    assert "'churn'" in problem(server.http.post(url, json={"dataset": "iris"}), 422)


def test_retraining_keeps_a_threshold(server):
    first = server.tune(dataset=server.upload(customers())["id"], param_grid={}, **CHURN)
    job = ok(server.http.post(f"/jobs/{first['id']}/models", json={"threshold": 0.2}), 202)
    model_id, dataset = server.finish(job["id"])["model_id"], server.upload(customers(seed=5))["id"]
    assert model_of(server, retrain(server, model_id, dataset=dataset))["threshold"] == 0.2


def test_an_automatic_model_can_be_retrained_and_sent_back(server):
    asked = {"estimator": "auto", "param_grid": {}, "families": ["linear", "neighbours"]}
    first = server.tune(**asked, time_limit=5)
    kept = retrain(server, first["model_id"], dataset="iris", search=False)
    back = server.tune(**asked, params=model_of(server, first)["params"])
    assert kept["holdout_scores"] == back["holdout_scores"] == first["holdout_scores"]
    assert "search.fit" in server.http.get(f"/models/{first['model_id']}/script").text

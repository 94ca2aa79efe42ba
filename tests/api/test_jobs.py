import io
import json

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from tests.server import IRIS, ok, problem


def notebook(load, grid, cv, **options):
    """The search as a notebook would write it, and its split of the rows."""
    X, y = load(return_X_y=True, as_frame=True)
    parts = train_test_split(X, y, test_size=0.2, random_state=0, stratify=y)
    pipeline = Pipeline([("scale", StandardScaler()), ("model", KNeighborsClassifier())])
    grid = {f"model__{key}": values for key, values in grid.items()}
    return GridSearchCV(pipeline, grid, cv=cv, **options), *parts


@pytest.mark.parametrize("engine", ["shared", "sklearn"])
def test_a_job_gives_a_notebooks_numbers(server, engine):
    grid = {"n_neighbors": [1, 4, 9], "weights": ["uniform", "distance"], "p": [1, 2]}
    metrics = ["f1_macro", "accuracy"]
    options = {"scoring": metrics, "return_train_score": True}
    job = server.tune(param_grid=grid, cv=4, engine=engine, **options)
    search, X, X_held, y, y_held = notebook(load_iris, grid, 4, refit=metrics[0], **options)
    search.fit(X, y)

    reply = server.http.get(f"/jobs/{job['id']}/results?format=csv")
    served, stock = pd.read_csv(io.StringIO(reply.text)), pd.DataFrame(search.cv_results_)
    compared = [name for name in stock if name.endswith(tuple(metrics))]
    np.testing.assert_allclose(served[compared], stock[compared], rtol=0, atol=1e-9)
    assert job["best_index"] == search.best_index_
    assert job["best_score"] == pytest.approx(search.best_score_, abs=1e-9)
    assert job["holdout_score"] == pytest.approx(search.score(X_held, y_held), abs=1e-9)
    assert job["progress"]["done"] == job["progress"]["total"] == 48

    download = server.http.get(f"/models/{job['model_id']}/download")
    pipeline = joblib.load(io.BytesIO(download.content))
    assert list(pipeline.predict(X_held)) == list(search.predict(X_held))


def test_nested_score_is_cross_val_score_of_the_search(server):
    job = server.tune(nested_cv=3)
    search, X, _, y, _ = notebook(load_iris, IRIS["param_grid"], 3)
    assert job["nested_scores"] == pytest.approx(cross_val_score(search, X, y, cv=3), abs=1e-9)
    assert len(server.results(job["id"])) == 3
    assert job["progress"]["done"] == job["progress"]["total"]


@pytest.mark.parametrize(
    "search",
    [{"kind": "random", "n_iter": 6}, {"kind": "bayes", "n_iter": 12}, {"kind": "halving"}],
)
def test_every_search_counts_its_cells_and_repeats_from_stored_ones(server, search):
    spec = {"dataset": "wine", "param_grid": {"n_neighbors": {"range": [1, 10]}}, "search": search}
    first, again = server.tune(**spec), server.tune(**spec)
    assert first["progress"]["done"] == first["progress"]["total"] == again["progress"]["reused"]
    assert server.results(first["id"]) == server.results(again["id"])


def test_events_follow_a_job_to_its_end(server):
    job = server.submit(dataset="digits", seed=41)
    with server.http.stream("GET", f"/jobs/{job['id']}/events") as reply:
        states = [json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:")]
    assert states[-1] == server.finish(job["id"])
    done = [state["progress"]["done"] for state in states]
    assert done == sorted(done)
    problem(server.http.get("/jobs/job_none/events"), 404)


def test_another_candidate_is_refitted_from_the_stored_cells(server):
    job = server.tune(dataset="digits", param_grid={"n_neighbors": [1, 50]}, seed=0)
    path = f"/jobs/{job['id']}/models?wait=300"
    other = ok(server.http.post(path, json={"candidate": 1}), 202)
    assert other["best_params"] == {"n_neighbors": 50} != job["best_params"]
    assert other["progress"]["reused"] == 3
    search, X, X_held, y, y_held = notebook(load_digits, {"n_neighbors": [50]}, 3)
    assert other["holdout_score"] == search.fit(X, y).score(X_held, y_held)
    assert "no candidate 2" in problem(server.http.post(path, json={"candidate": 2}), 422)


def test_an_idempotency_key_starts_one_job(server):
    def send(spec):
        return server.http.post("/jobs", json=spec, headers={"Idempotency-Key": "once"})

    first = send(IRIS)
    assert first.headers["location"] == f"/jobs/{ok(send(IRIS), 202)['id']}"
    assert "another job" in problem(send(IRIS | {"cv": 4}), 409)


def test_curl_needs_no_content_type(server):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    check = ok(server.http.post("/jobs/check", content=json.dumps(IRIS), headers=form))
    assert (check["cells"], check["spec"]["scoring"]) == (9, "accuracy")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (json.dumps(IRIS | {"paramgrid": {}}), "Did you mean 'param_grid'?"),
        (json.dumps(IRIS | {"holdout": {"sise": 0.1}}), "holdout: Unknown field 'sise'"),
        (json.dumps(IRIS | {"dataset": "irs"}), "Did you mean 'iris'?"),
        (json.dumps(IRIS | {"estimator": "os.system"}), "os.system"),
        (json.dumps(IRIS | {"cv": {"kind": "kfolds"}}), "cv.kind: "),
        (json.dumps(IRIS | {"cv": 1}), "cv: "),
        (json.dumps(IRIS | {"params": {"p": float("nan")}}), "NaN"),
        (json.dumps(IRIS | {"params": {"p": 10**30}}), "64 bits"),
        (json.dumps({"dataset": "iris"}), "target: Field required"),
        ('{"dataset": "iris",', "not valid JSON"),
        ("", "needs a JSON body"),
    ],
)
def test_a_bad_job_names_the_cause_and_stores_nothing(server, body, cause):
    before = ok(server.http.get("/jobs"))["total"]
    assert cause in problem(server.http.post("/jobs", content=body), 422)
    assert ok(server.http.get("/jobs"))["total"] == before


def test_one_and_one_point_zero_stay_two_candidates(server):
    job = server.tune(estimator="DecisionTreeClassifier", param_grid={"max_features": [1, 1.0]})
    shown = [result["params"]["max_features"] for result in server.results(job["id"])]
    assert list(map(repr, shown)) == ["1", "1.0"]


def test_a_candidate_that_cannot_run_carries_its_reason(server):
    job = server.tune(param_grid={"n_neighbors": [500, 3]})
    failed, worked = server.results(job["id"])
    assert "n_neighbors=500" in failed["error"]
    assert (failed["rank"], worked["rank"], worked["error"]) == (2, 1, None)
    assert "candidates_failed" in [warning["code"] for warning in job["warnings"]]


def test_a_job_with_no_finite_score_fails_and_stores_no_model(server):
    frame = pd.DataFrame({"x": np.linspace(0, 1, 40) ** 2, "y": np.linspace(1, 9, 40) ** 3})
    spec = {"dataset": server.upload(frame)["id"], "target": "y", "features": ["x"]}
    job = server.submit(  # a constant of -5 has no logarithm
        **spec,
        estimator="DummyRegressor",
        params={"strategy": "constant", "constant": -5},
        param_grid={},
        scoring="neg_mean_squared_log_error",
    )
    job = server.job(job["id"], wait=300)
    assert (job["status"], job["model_id"], job["best_score"]) == ("failed", None, None)
    assert "No candidate has a finite" in job["error"]
    assert "no winner" in problem(server.http.get(f"/jobs/{job['id']}/predictions"), 409)


def test_a_fit_warning_reaches_the_job_once(server):
    job = server.tune(
        estimator="LogisticRegression", params={"max_iter": 2}, param_grid={"C": [1, 10, 100]}
    )
    assert sum("ConvergenceWarning" in warning["message"] for warning in job["warnings"]) == 1


def test_every_listed_plot_is_drawn(server):
    job = server.tune(param_grid={"n_neighbors": [1, 3, 5], "p": [1, 2]})
    base = f"/jobs/{job['id']}"
    names = [plot["name"] for plot in ok(server.http.get(f"{base}/plots"))["items"]]
    assert len(names) >= 5
    for name in names:
        assert b"<svg" in server.http.get(f"{base}/plots/{name}.svg").content
    assert server.http.get(f"{base}/plots/{names[0]}.png").content.startswith(b"\x89PNG")
    assert "no plot" in problem(server.http.get(f"{base}/plots/nothing.svg"), 404)
    ranked = ok(server.http.get(f"{base}/importances"))
    assert {item["name"] for item in ranked["parameters"]} == {"n_neighbors", "p"}
    assert ranked["columns"][0]["name"].startswith("petal")


def test_a_model_outlives_its_job_and_dataset(server):
    frame = load_iris(as_frame=True).frame
    dataset = server.upload(frame)["id"]
    job = server.tune(dataset=dataset)
    ok(server.http.delete(f"/datasets/{dataset}"), 204)
    assert len(server.results(job["id"])) == 3
    assert "was deleted" in problem(server.http.get(f"/jobs/{job['id']}/predictions"), 409)
    ok(server.http.delete(f"/jobs/{job['id']}"), 204)
    problem(server.http.get(f"/jobs/{job['id']}/results"), 404)
    rows = {"rows": [[5.1, 3.5, 1.4, 0.2]]}
    assert ok(server.http.post(f"/models/{job['model_id']}/predict", json=rows))["predictions"] == [
        0
    ]


def test_users_text_in_a_csv_is_no_formula(server):
    frame = load_iris(as_frame=True).frame
    frame["target"] = frame["target"].map({0: "=1+1", 1: "@SUM(A1)", 2: "-cmd"})
    job = server.tune(dataset=server.upload(frame)["id"])
    reply = server.http.get(f"/jobs/{job['id']}/predictions?format=csv")
    table = pd.read_csv(io.StringIO(reply.text))
    assert set(table["actual"]) == set(table["predicted"]) == {"'=1+1", "'@SUM(A1)", "'-cmd"}

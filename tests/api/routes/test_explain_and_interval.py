import io
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import delete

from foldwise.catalogue.learners import blend_of
from foldwise.serving.intervals import CALIBRATION_FILE
from foldwise.store.database import Database
from foldwise.store.tables import Chunk
from tests.server import ok, problem
from tests.serving.deployed import FEATURES, ROWS, Deployed, deployed
from tests.serving.fitting import TARGETS, customers


def test_rows_files_and_csv_get_the_same_intervals_and_explanations(server):
    model, asked = deployed(server, "spend", "Ridge"), {"interval": 0.8, "explain": True}
    reply = model.predict(ROWS, **asked)
    assert reply["predictions"] == pytest.approx(model.predict(ROWS)["predictions"])
    low, high = np.transpose(reply["intervals"])
    assert (low < reply["predictions"]).all() and (high > reply["predictions"]).all()
    for each, predicted in zip(reply["explanations"], reply["predictions"], strict=True):
        assert (each["output"], each["class"], each["exact"]) == ("value", None, True)
        assert each["base"] + sum(each["contributions"].values()) == pytest.approx(predicted)
    expected = pd.DataFrame(each["contributions"] for each in reply["explanations"])
    assert list(expected) == list(FEATURES)

    query = asked | {"format": "csv", "keep": "region"}
    sent = model.post("predict", content=FEATURES.to_csv(index=False), params=query)
    table = pd.read_csv(io.BytesIO(sent.content))
    assert list(table)[:4] == ["region", "prediction", "interval_low", "interval_high"]
    np.testing.assert_allclose(table[["interval_low", "interval_high"]], reply["intervals"])
    np.testing.assert_allclose(table.filter(like="contribution_"), expected, atol=1e-12)
    empty = model.predict([], **asked)
    assert empty["intervals"] == empty["explanations"] == []


def blend(server, target, task, *names):
    members = {name.lower(): {"estimator": name} for name in names}
    grid = {key: [value] for key, value in blend_of(task, members, [0.7, 0.3]).items()}
    tuned = SimpleNamespace(
        http=server.http, tune=lambda **spec: server.tune(**spec | {"param_grid": grid})
    )
    dataset = deployed(server).job["spec"]["dataset"]
    others = [name for name in TARGETS if name != target]
    return Deployed(tuned, target, "auto", dataset=dataset, exclude=others, task=task)


def test_a_blend_of_regressors_has_intervals(server):
    model = blend(server, "spend", "regression", "Ridge", "HistGradientBoostingRegressor")
    reply = model.predict(ROWS[:1], interval=0.8, explain=True)
    [[low, high]], [explained] = reply["intervals"], reply["explanations"]
    assert low < explained["value"] == pytest.approx(reply["predictions"][0])
    assert explained["value"] < high


def test_a_blend_at_a_threshold_is_sampled_the_same_way_each_time(server):
    names = "LogisticRegression", "HistGradientBoostingClassifier"
    model = blend(server, "churn", "classification", *names)
    started = server.http.post(f"/jobs/{model.job['id']}/models", json={"threshold": 0.2})
    model.url = f"/models/{server.finish(ok(started, 202)['id'])['model_id']}"
    flagged = model.pipeline.predict_proba(FEATURES)[:, 1] >= 0.2
    assert model.predict(ROWS)["predictions"] == np.where(flagged, "yes", "no").tolist()
    [first, second] = model.predict(ROWS[:2], explain=True)["explanations"]
    assert (first["output"], first["class"], first["exact"]) == ("probability", "yes", False)
    assert first["value"] == pytest.approx(model.pipeline.predict_proba(FEATURES)[0, 1])
    assert model.predict(ROWS[1:2], explain=True)["explanations"] == [second]


def test_both_outlive_the_job_and_the_dataset(server):
    dataset = server.upload(customers(seed=7))["id"]
    model = Deployed(server, "spend", "Ridge", dataset=dataset, exclude=["churn", "tier"])
    ok(server.http.delete(f"/jobs/{model.job['id']}"), 204)
    ok(server.http.delete(f"/datasets/{dataset}"), 204)
    reply = model.predict(ROWS, interval=0.9, explain=True)
    assert len(reply["intervals"]) == len(reply["explanations"]) == len(ROWS)


def test_with_no_dataset_from_before_intervals_the_refusal_says_what_to_do(server):
    dataset = server.upload(customers(seed=11))["id"]
    model = Deployed(server, "spend", "Ridge", dataset=dataset, exclude=["churn", "tier"])
    ok(server.http.delete(f"/datasets/{dataset}"), 204)
    with closing(Database(str(server.settings["db"]))) as db, db.write() as session:
        session.execute(delete(Chunk).filter_by(owner=model.id, name=CALIBRATION_FILE))
    refusal = problem(model.post("predict", json={"rows": ROWS, "interval": 0.8}), 409)
    assert "Upload it" in refusal


def test_what_cannot_be_given_is_refused_with_the_fix(server):
    regressor, classifier = deployed(server, "spend", "Ridge"), deployed(server)
    for model, body, status, words in [
        (classifier, {"interval": 0.9}, 422, "for regressors"),
        (regressor, {"interval": 90}, 422, "1"),
        (regressor, {"interval": 0.999}, 422, "up to 0.98"),
        (regressor, {"explain": True, "rows": ROWS * 251}, 413, "10,000 rows"),
    ]:
        assert words in problem(model.post("predict", json={"rows": ROWS} | body), status)


def test_a_first_interval_answers_every_row_of_a_long_file(server):
    job = server.tune(dataset="diabetes", estimator="Ridge", param_grid={})
    rows = ",".join(job["features"]) + "\n" + (",".join(["0.0123456"] * 10) + "\n") * 20_000
    path = f"/models/{job['model_id']}/predict?interval=0.9&format=json"
    assert len(ok(server.http.post(path, content=rows, timeout=60))["intervals"]) == 20_000

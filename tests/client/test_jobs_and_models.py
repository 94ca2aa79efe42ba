"""The client's methods around a job: checking, waiting, looking into it, and using its model."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import KFold, cross_val_predict

from foldwise import Client, errors
from foldwise.client import WaitTimeout
from tests.client.test_client import ENDLESS

RNG = np.random.default_rng(1)
X = pd.DataFrame(RNG.normal(size=(120, 2)), columns=["a", "b"], index=range(500, 380, -1))
TABLE = X.assign(y=np.where(X.a + RNG.normal(size=120) > 0.3, "007", "=no"))
LOGISTIC = {"target": "y", "estimator": "LogisticRegression", "preprocessing": "none"}


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url) as connected:
        yield connected


@pytest.fixture(scope="module")
def job(client):
    fields = {"param_grid": {"C": [1e-4, 1]}, "scoring": ["accuracy", "f1"], "cv": KFold(3)}
    tags = {"suite": "client", "stage": "first"}
    return client.tune(TABLE[:90], holdout=TABLE[90:], name="toy", tags=tags, **fields, **LOGISTIC)


def test_results_have_every_column_of_the_csv_and_exact_scores(client, job):
    found = client.results(job.id)
    in_file = pd.read_csv(io.BytesIO(client.results_csv(job.id)))
    assert list(found) == [*in_file, "status", "tied_with_best", "error"]
    means = [each.scores["accuracy"].mean for each in client.candidates(job.id).items]
    assert found.mean_test_accuracy.tolist() == means


def test_one_row_of_a_frame_is_predicted(client, job):
    expected = client.predict(job.model_id, X[:1], probabilities=True)
    assert client.predict(job.model_id, X.iloc[0][::-1], probabilities=True) == expected


def test_a_job_whose_test_table_is_too_large_leaves_no_upload(client, tmp_path):
    TABLE.to_csv(path := tmp_path / "refused.csv", index=False)
    (wide := tmp_path / "wide.csv").write_text(3 * (",".join(map(str, range(20_001))) + "\n"))
    with pytest.raises(errors.TooLarge):
        client.submit(path, holdout=wide, **LOGISTIC)
    assert "refused.csv" not in [each.name for each in client.datasets(1000).items]


def test_out_of_fold_predictions_are_scikit_learns(client, job):
    found = client.out_of_fold(job.id)
    expected = cross_val_predict(LogisticRegression(), X[:90], TABLE.y[:90], cv=KFold(3))
    assert found[found.part == "cv"].sort_values("row").predicted.tolist() == expected.tolist()
    assert found[found.part == "holdout"].actual.tolist() == TABLE.y[90:].tolist()


def test_a_check_leaves_nothing_behind(client, tmp_path):
    TABLE.to_csv(path := tmp_path / "checked.csv", index=False)
    assert client.check(path, holdout=path, **LOGISTIC).rows.holdout == 120
    assert "checked.csv" not in [each.name for each in client.datasets(1000).items]


def test_a_key_finds_the_same_job_and_a_mistake_with_it_loses_nothing(client):
    first = client.tune(TABLE, idempotency_key="nightly 1", **LOGISTIC)
    assert client.submit(TABLE, idempotency_key="nightly 1", **LOGISTIC).id == first.id
    for change in ({"seed": 1}, {"seed": -1}):
        with pytest.raises((errors.Invalid, errors.Conflict)):
            client.submit(TABLE, idempotency_key="nightly 1", **LOGISTIC, **change)
    assert client.dataset(first.spec.dataset).rows == 120


def test_waiting_can_time_out_and_leaves_the_job(client):
    job = client.submit("iris", **ENDLESS)
    with pytest.raises(WaitTimeout) as caught:
        client.wait(job.id, timeout=0)
    assert pickle.loads(pickle.dumps(caught.value)).job.id == job.id
    assert client.cancel(job.id).status == "cancelled"


def test_an_error_says_which_cell_is_at_fault(client, job):
    with pytest.raises(errors.Invalid) as caught:
        client.predict(job.model_id, [{"a": 1, "b": 2}, {"a": 1, "b": "many"}])
    assert (caught.value.row, caught.value.column) == (2, "b")
    assert caught.value.code != errors.FoldwiseError.code


def test_predictions_keep_the_index_and_the_ids(client, job):
    rows = X.assign(id=[f"{at:04}" for at in X.index])
    found = client.predict_frame(job.model_id, rows, probabilities=True, keep="id")
    pd.testing.assert_series_equal(found["id"], rows["id"])
    expected = client.pipeline(job.model_id).predict_proba(X)
    np.testing.assert_allclose(found[["probability_007", "probability_=no"]], expected)


def test_a_frame_is_scored_by_a_scorer_object(client, job):
    scorer = make_scorer(fbeta_score, beta=2, pos_label="=no")
    expected = scorer(client.pipeline(job.model_id), X, TABLE.y)
    assert client.score(job.model_id, TABLE, scorer).score == pytest.approx(expected)


def test_jobs_and_models_are_found_by_name_and_tags(client, job):
    assert job.model_id in [m.id for m in client.models(tags={"stage": "first"}, name="toy").items]
    assert job.id in [each.id for each in client.jobs(tags={"suite": None}, target="y").items]
    assert not client.jobs(tags={"suite": "other"}).items


def test_a_frame_of_explanations_and_intervals_is_the_csv(client):
    model = client.tune(X, target="b", estimator="Ridge").model_id
    options = {"explain": True, "interval": 0.8}
    found = client.predict_frame(model, X[:3], **options).reset_index(drop=True)
    in_file = pd.read_csv(io.BytesIO(client.predict_csv(model, X[:3], **options).content))
    assert list(found) == list(in_file)
    numbers = ["prediction", "interval_low", "interval_high", "explanation_base", "contribution_a"]
    pd.testing.assert_frame_equal(found[numbers], in_file[numbers])

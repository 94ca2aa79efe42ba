import os
import pickle
import signal
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.tree import DecisionTreeClassifier

from foldwise import errors
from foldwise.client import Client, JobFailed
from tests.cli.running import interruptible
from tests.server import eventually

IRIS = load_iris(as_frame=True).frame
TREE = {"target": "target", "estimator": "DecisionTreeClassifier"}
ENDLESS = {
    "target": "target",
    "estimator": "RandomForestClassifier",
    "params": {"n_estimators": 5000},
    "cv": {"kind": "leave_one_out"},
}


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url) as connected:
        yield connected


@pytest.fixture(scope="module")
def job(client):
    grid = {"max_depth": np.arange(1, 3), "max_features": (1, 1.0), "min_samples_leaf": range(1, 3)}
    return client.tune(IRIS, param_grid=grid, cv=3, preprocessing="none", **TREE)


def test_results_are_those_of_grid_search(client, job):
    train, _ = train_test_split(IRIS, test_size=0.2, random_state=0, stratify=IRIS.target)
    grid = {"max_depth": [1, 2], "max_features": [1, 1.0], "min_samples_leaf": [1, 2]}
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), grid, cv=3)
    expected = search.fit(train.drop(columns="target"), train.target).cv_results_

    found = client.results(job.id)

    for name in ("split2_test_score", "mean_test_score", "std_test_score", "rank_test_score"):
        assert found[name].tolist() == pytest.approx(expected[name].tolist(), abs=1e-12)
    assert found["params"].tolist() == expected["params"]
    assert list(map(repr, found["param_max_features"][:4])) == ["1", "1", "1.0", "1.0"]


def test_results_are_not_cut_at_a_page(client):
    grid = {"alpha": {"linspace": [0.1, 10, 1005]}}
    job = client.tune("diabetes", target="target", estimator="Ridge", param_grid=grid, cv=2)
    assert client.results(job.id).index.tolist() == list(range(1005))
    assert len(client.candidates(job.id, limit=1002).items) == 1002


def test_a_frame_keeps_its_types(client):
    frame = pd.DataFrame(
        {
            "zip": ["00501", "00502", None] * 4,
            "region": ["NA", "EU", "APAC"] * 4,
            "grade": pd.Categorical([1, 2, 3] * 4),
            "paid": [True, False, True] * 4,
            "seen": pd.to_datetime(["2024-01-02", "2024-03-04", None] * 4),
            "count": pd.array([1, None, 3] * 4, "Int64"),
            "mixed": [1, "a", None] * 4,
            7: [0.1 + 0.2, np.nan, 1e-300] * 4,
        },
        index=range(100, 112),
    )
    dataset = client.upload(frame)
    assert {column.name: (column.type, column.missing) for column in dataset.columns} == {
        "zip": ("category", 4),
        "region": ("category", 0),
        "grade": ("category", 0),
        "paid": ("boolean", 0),
        "seen": ("datetime", 4),
        "count": ("number", 4),
        "mixed": ("category", 4),
        "7": ("number", 4),
    }


def test_every_kind_of_input_gets_the_pipelines_own_answers(client, job, tmp_path):
    features = IRIS.drop(columns="target")
    pipeline = client.pipeline(job.model_id)
    expected = pipeline.predict(features).tolist()
    IRIS.to_csv(path := tmp_path / "iris.csv", index=False)
    rows = features.to_dict("records")

    for data in (
        features[features.columns[::-1]],
        rows,
        features.to_numpy(),
        path,
        str(path),
        "iris",
        client.dataset(job.spec.dataset),
    ):
        assert client.predict(job.model_id, data).predictions == expected
    one = client.predict(job.model_id, rows[0], probabilities=True)
    assert one.probabilities == pipeline.predict_proba(features[:1]).tolist()
    scored = client.score(job.model_id, IRIS, ["accuracy", "f1_macro"])
    assert scored.score == pytest.approx(pipeline.score(features, IRIS.target))
    assert list(scored.scores) == ["accuracy", "f1_macro"]


def test_rows_may_hold_the_missing_values_of_numpy_and_pandas(client):
    model = client.tune("iris", **TREE).model_id
    rows = [[np.float32(5), missing, np.int64(4), 1.3] for missing in (None, np.nan, pd.NA, pd.NaT)]
    assert len(set(client.predict(model, rows).predictions)) == 1


def test_a_categorical_target_of_numbers_is_predicted_as_numbers(client):
    frame = IRIS.astype({"target": "category"})
    model = client.tune(frame, **TREE).model_id
    assert frame.target.dtype == "category"
    assert client.predict(model, frame[:1]).predictions == [0]
    assert client.predict(model, [frame.iloc[0][::-1]]).predictions == [0]


def test_a_refused_job_leaves_no_upload(client, tmp_path):
    IRIS.to_csv(path := tmp_path / "refused.csv", index=False)
    with pytest.raises(errors.Invalid, match="Did you mean 'target'"):
        client.tune(path, target="targt", estimator="SVC")
    assert "refused.csv" not in [each.name for each in client.datasets(1000).items]


def test_what_json_cannot_hold_is_refused_with_the_fix(client):
    with pytest.raises(errors.Invalid, match='"estimator": "PCA"'):
        client.submit("iris", steps=[PCA()], **TREE)


@pytest.mark.parametrize("name", ["", "..", "../jobs", "a\nb", None])
def test_a_name_cannot_become_another_path(client, name):
    with pytest.raises(errors.Invalid, match="not an id or a name"):
        client.delete_model(name)


def test_a_name_cannot_become_a_query(client, job):
    with pytest.raises(errors.NotFound):
        client.delete_model(f"{job.model_id}?x")


def once_queued(server, client, action):
    """A dataset, and a thread that acts on the first job that it gets."""
    dataset = client.upload(IRIS)

    def act():
        with Client(server.url) as other:
            action(other, eventually(lambda: other.jobs(dataset=dataset.id).items)[0])

    threading.Thread(target=act).start()
    return dataset


def test_an_interrupt_cancels_the_job(server, client):
    dataset = once_queued(server, client, lambda *_: os.kill(os.getpid(), signal.SIGINT))
    with interruptible(), pytest.raises(KeyboardInterrupt):
        client.tune(dataset, **ENDLESS)
    assert [job.status for job in client.jobs(dataset=dataset.id).items] == ["cancelled"]


def test_a_job_that_does_not_succeed_raises(server, client):
    dataset = once_queued(server, client, lambda other, job: other.cancel(job.id))
    with pytest.raises(JobFailed, match="was cancelled") as caught:
        client.tune(dataset, **ENDLESS)
    assert pickle.loads(pickle.dumps(caught.value)).job == caught.value.job


def test_cancelling_an_ended_job_changes_nothing(client, job):
    assert client.cancel(job.id) == job

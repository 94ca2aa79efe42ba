import numpy as np
import pytest
from sklearn.datasets import load_wine

from foldwise.jobs import result_cache
from foldwise.problem.prepare import prepare
from foldwise.schemas.spec import JobSpec
from foldwise.serving.packing import library_versions
from foldwise.settings import Settings
from foldwise.tables.samples import sample
from tests.jobs.slow import answer
from tests.server import IRIS


@pytest.fixture(scope="module")
def frame():
    frame = load_wine(as_frame=True).frame
    return frame.assign(weight=np.random.default_rng(0).uniform(1, 2, len(frame)))


@pytest.fixture(scope="module")
def base(server, frame):
    spec = {
        "dataset": server.upload(frame)["id"],
        "estimator": "DecisionTreeClassifier",
        "param_grid": {"max_features": [1, 2]},
        "exclude": ["weight"],
    }
    assert server.tune(**spec)["progress"]["reused"] == 0
    return spec


def test_a_wider_grid_fits_only_what_is_new(server, base):
    wider = base | {"param_grid": {"max_features": [3, 2, 1]}}
    job = server.tune(**wider)
    assert (job["progress"]["reused"], job["progress"]["done"]) == (6, 9)
    assert answer(server, job) == answer(server, server.tune(**wider, engine="sklearn"))


def test_the_same_table_uploaded_again_is_the_same_data(server, base, frame):
    job = server.tune(**base | {"dataset": server.upload(frame)["id"]})
    assert job["progress"]["reused"] == 6


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"cv": 4},
        {"cv": {"kind": "stratified_kfold", "n_splits": 3, "shuffle": True}},
        {"holdout": {"size": 0.3}},
        {"holdout": {"stratify": False}},
        {"scoring": "f1_macro"},
        {"return_train_score": True},
        {"estimator": "ExtraTreesClassifier"},
        {"params": {"max_depth": 2}},
        {"param_grid": {"max_features": [1.0]}},
        {"preprocessing": "none"},
        {"steps": [{"name": "pca", "estimator": "PCA"}]},
        {"exclude": ["weight", "ash"]},
        {"sample_weight": "weight", "exclude": []},
        {"engine": "sklearn"},
    ],
    ids=str,
)
def test_changing_anything_that_decides_a_cell_reuses_nothing(server, base, change):
    assert server.tune(**base | change)["progress"]["reused"] == 0


def test_the_same_positions_among_other_training_rows_reuse_nothing(server):
    """The last fold is the last fifth for both, but only k-fold's hold-out shuffles the rows."""
    ridge = {"dataset": "diabetes", "estimator": "Ridge", "param_grid": {}, "holdout": {"size": 42}}
    server.tune(**ridge, cv=5)
    in_time = ridge | {"cv": {"kind": "time_series", "n_splits": 4}}
    job = server.tune(**in_time)
    assert job["progress"]["reused"] == 0
    assert answer(server, job) == answer(server, server.tune(**in_time, engine="sklearn"))


def test_changing_one_value_of_the_data_reuses_nothing(server, base, frame):
    changed = frame.copy()
    changed.loc[0, "ash"] += 0.01
    assert (
        server.tune(**base | {"dataset": server.upload(changed)["id"]})["progress"]["reused"] == 0
    )


def test_another_library_version_is_another_context(monkeypatch):
    problem = prepare(JobSpec(**IRIS), sample("iris"), Settings())
    before = result_cache.context_key(problem, "iris")
    assert (
        result_cache.context_key(prepare(problem.spec, sample("iris"), Settings()), "iris")
        == before
    )
    upgraded = library_versions() | {"scikit-learn": "9.9"}
    monkeypatch.setattr(result_cache, "library_versions", lambda: upgraded)
    assert result_cache.context_key(problem, "iris") != before


def test_deleting_the_job_that_fitted_the_cells_leaves_them_with_those_that_reused_them(server):
    def tune(*neighbours):
        return server.tune(seed=4321, param_grid={"n_neighbors": neighbours})

    def delete(job):
        assert server.http.delete(f"/jobs/{job['id']}").status_code == 204

    first, second, third = tune(1, 2, 3), tune(1), tune(1, 2)
    delete(first)
    fourth = tune(1, 2, 3)
    assert fourth["progress"]["reused"] == 6, "only what no job still has is gone"
    delete(second)
    delete(third)
    fifth = tune(1, 2, 3)
    assert fifth["progress"]["reused"] == 9
    delete(fourth)
    delete(fifth)
    assert tune(1, 2, 3)["progress"]["reused"] == 0

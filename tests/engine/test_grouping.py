import pickle

from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from foldwise.engine.grouping import plan
from tests.oracle import counting, grid_of, rows, work_of

X, y = rows()


def groups(model, grid, steps=()):
    return plan(work_of(model, X, y, steps=steps), grid_of(grid))


def test_a_sweep_takes_candidates_that_differ_only_along_its_axes():
    grid = {"n_neighbors": [1, 3], "p": [1, 2], "weights": ["uniform", "distance"]}
    assert groups(KNeighborsClassifier(), grid) == [(0, 1, 4, 5), (2, 3, 6, 7)]


def test_candidates_with_only_a_prefix_in_common_are_adjacent():
    grid = {"model__var_smoothing": [0.1, 0.2], "reduce__n_components": [1, 2]}
    assert groups(GaussianNB(), grid, [("reduce", PCA())]) == [(0,), (2,), (1,), (3,)]


def test_the_costliest_group_is_first():
    grid = [{"n_estimators": [5], "max_features": [1]}, {"n_estimators": [50, 9]}]
    assert groups(RandomForestClassifier(), grid) == [(1, 2), (0,)]


def test_one_and_one_point_zero_are_different_models():
    assert len(groups(RandomForestClassifier(), {"max_features": [1, 1.0]})) == 2


def test_the_same_model_is_one_group_however_it_is_written():
    grid = [{"kernel": ["linear"], "gamma": [1, 2]}, {"model": [SVC(kernel="linear")]}]
    assert groups(SVC(), grid) == [(0, 1, 2)]


def test_equal_steps_are_one_prefix_after_pickling():
    work = work_of(KNeighborsClassifier(), X, y, steps=[("reduce", "passthrough")])
    candidates = grid_of({"reduce": [PCA(2)], "n_neighbors": [1, 2]})
    assert plan(work, [pickle.loads(pickle.dumps(each)) for each in candidates]) == [(0, 1)]


def test_frozen_steps_differ_by_what_they_have_learnt():
    frozen = [FrozenEstimator(StandardScaler().fit(part)) for part in (X[:9], X[9:])]
    assert len(groups(KNeighborsClassifier(), {"reduce": frozen}, [("reduce", PCA())])) == 2


def test_invalid_and_unreadable_candidates_stand_alone():
    grid = [{"nowhere__k": [1]}, {"n_neighbors": [1, "many", 2]}]
    assert groups(KNeighborsClassifier(), grid) == [(1, 3), (2,), (0,)]


def test_planning_builds_no_estimator():
    work = work_of(KNeighborsClassifier(), X, y)
    with counting(KNeighborsClassifier, "get_params") as calls:
        assert len(plan(work, grid_of({"n_neighbors": range(1, 5000)}))) == 1
    assert len(calls) <= 1

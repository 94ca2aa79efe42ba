import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from foldwise.engine.fitting import predictor_of
from tests.oracle import (
    assert_like_stock,
    counting,
    fits_per_split,
    grid_of,
    rows,
    splits_of,
    work_of,
)

GRID = {"n_neighbors": [1, 2, 4, 9, 16], "weights": ["uniform", "distance"]}
ONCE = ShuffleSplit(1, test_size=0.4, random_state=0)


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree", "ball_tree"])
@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("unit", [1.0, 0.1])
def test_tied_and_zero_distances(algorithm, p, unit):
    X, y = rows(700, classes=3, width=5, levels=3)
    model = KNeighborsClassifier(algorithm=algorithm, p=p)
    work = work_of(model, X * unit, y, ["accuracy", "neg_log_loss"])
    assert_like_stock(work, grid_of(GRID), splits_of(work, ONCE), threads=p)
    assert fits_per_split(work, grid_of(GRID), KNeighborsClassifier) == 1


@pytest.mark.parametrize(("n", "tolerance"), [(90, 0.0), (900, 1e-14)])
@pytest.mark.parametrize("width", [3, 16])
def test_regression_with_ties(n, tolerance, width):
    work = work_of(KNeighborsRegressor(), *rows(n, 0, width, levels=3), return_train_score=True)
    assert_like_stock(work, grid_of(GRID), splits_of(work, ONCE), tolerance)
    assert fits_per_split(work, grid_of(GRID), KNeighborsRegressor) == 1


def test_the_automatic_algorithm_changes_at_half_the_rows():
    work = work_of(KNeighborsClassifier(leaf_size=2), *rows(30, levels=3), ["neg_log_loss"])
    candidates = grid_of({"n_neighbors": range(1, 21)})
    assert_like_stock(work, candidates)
    assert fits_per_split(work, candidates, KNeighborsClassifier) == 2


@pytest.mark.parametrize("form", [sparse.csr_array, np.float32, np.int64])
def test_other_kinds_of_matrix(form):
    X, y = rows(width=16, levels=5)
    assert_like_stock(work_of(KNeighborsClassifier(), form(X), y), grid_of(GRID))


def test_training_rows_are_at_no_cosine_distance_from_themselves():
    model = KNeighborsRegressor(metric="cosine")
    work = work_of(model, *rows(classes=0, width=2, levels=5), return_train_score=True)
    assert_like_stock(work, grid_of(GRID))


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_the_chosen_model_predicts_to_the_bit_among_many_ties(classes, weights):
    X, y = rows(1500, classes, levels=5)
    model = (KNeighborsClassifier if classes else KNeighborsRegressor)(7, weights=weights)
    fitted = make_pipeline(StandardScaler(), model).fit(X[:1200], y[:1200])
    with counting(type(model), "predict") as stock_calls, threadpool_limits(1):
        found = predictor_of(fitted, X[1200:], threads=2)("predict")
    assert not stock_calls
    np.testing.assert_array_equal(found, fitted.predict(X[1200:]))

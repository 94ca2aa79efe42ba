import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from tests.engine.kernels.fitted import compiled
from tests.oracle import assert_like_stock, counting, grid_of, rows, work_of

GRID = {"n_neighbors": [1, 4, 11], "weights": ["uniform", "distance"], "p": [1, 2]}


@pytest.fixture
def kernel():
    return compiled("neighbours")


@pytest.mark.parametrize("levels", [None, 3])
@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree", "brute"])
@pytest.mark.parametrize("classes", [0, 3])
def test_searches_on_compiled_neighbours_equal_stock(kernel, classes, algorithm, levels):
    model = (KNeighborsClassifier if classes else KNeighborsRegressor)(algorithm=algorithm)
    work = work_of(model, *rows(150, classes, width=7, levels=levels), return_train_score=True)
    with counting(kernel, "search") as searches:
        assert_like_stock(work, grid_of(GRID), threads=2)
    assert len(searches) == 3 * 2 * (1 if algorithm == "brute" else 2)


def test_a_tree_that_prunes_well_is_left_to_search(kernel):
    work = work_of(KNeighborsClassifier(), *rows(3000, width=1))
    with counting(kernel, "search") as searches:
        assert_like_stock(work, grid_of({"n_neighbors": [1, 3]}))
    assert not searches


def test_rows_in_any_layout_use_the_one_compiled_signature(kernel):
    X = rows(40)[0]
    for each in (X, np.asfortranarray(X), X[::2, :1], X[:1]):
        assert kernel.search(each, each, 1, "euclidean")[1].ravel().tolist() == [*range(len(each))]
    assert len(kernel._search.signatures) == 1

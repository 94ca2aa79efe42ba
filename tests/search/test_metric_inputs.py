"""`SharedGridSearchCV` equals `GridSearchCV` where a metric is sensitive to how it is fed."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor

from foldwise import SharedGridSearchCV


def both_scores(estimator, grid, X, y, scoring=None, **params):
    return [
        search(estimator, grid, scoring=scoring, cv=2, error_score="raise")
        .fit(X, y, **params)
        .cv_results_["mean_test_score"]
        for search in (SharedGridSearchCV, GridSearchCV)
    ]


def spread(y, predicted, sample_weight=None):
    return (y - predicted).std() + (0 if sample_weight is None else sample_weight.std())


def by_index(y, predicted, sample_weight=None):
    return (y - predicted)[y.index % 3 == 0].abs().mean()


@pytest.mark.parametrize("metric", [spread, by_index])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_users_metric_gets_the_pandas_objects(metric, weighted):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 2))
    y = pd.Series(X[:, 0] + rng.normal(size=40), index=rng.permutation(40) + 7)
    params = {"sample_weight": y.abs()} if weighted else {}
    shared, stock = both_scores(Ridge(), {"alpha": [1, 9]}, X, y, make_scorer(metric), **params)
    np.testing.assert_allclose(shared, stock, rtol=1e-12)


def test_tied_neighbours_with_large_close_targets():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 40, (900, 2)).astype(float)
    y = 1.7e12 + X[:, 0] / 20 + rng.normal(size=900)
    grid = {"n_neighbors": [3, 6, 11, 20], "weights": ["uniform", "distance"]}
    shared, stock = both_scores(KNeighborsRegressor(), grid, X, y)
    np.testing.assert_allclose(shared, stock, rtol=0, atol=1e-10)

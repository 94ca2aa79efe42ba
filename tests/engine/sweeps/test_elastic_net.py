"""Lasso and elastic net on the Gram matrix, and the cases that stay on the rows."""

import numpy as np
import pytest
from sklearn import clone
from sklearn.linear_model import ElasticNet, Lasso, enet_path

from foldwise.engine.fitting import fit_candidate
from foldwise.engine.sweeps import elastic_net
from tests.engine.kernels.fitted import assert_same_state
from tests.oracle import assert_like_stock, fits_per_split, grid_of, rows, work_of

ALPHAS = {"alpha": [1e-4, 0.02, 50, 100]}
SCORING = ["neg_root_mean_squared_error", "r2"]


@pytest.fixture
def on_gram(monkeypatch):
    """For each descent on more rows than the self-check's, whether it was on the Gram matrix."""
    calls = []

    def recording(X, y, precompute, **options):
        if len(X) > 20:
            calls.append(precompute is not False)
        return enet_path(X, y, precompute=precompute, **options)

    monkeypatch.setattr(elastic_net, "enet_path", recording)
    return calls


@pytest.mark.parametrize("weights", [None, np.arange(900) % 4 / 3], ids=["even", "weighted"])
@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (Lasso(), {"max_iter": [3, 1000]}),
        (Lasso(fit_intercept=False), {"positive": [False, True]}),
        (ElasticNet(), {"l1_ratio": [0, 0.5, 1]}),
        (ElasticNet(selection="random", random_state=0), {}),
    ],
    ids=str,
)
def test_the_gram_matrix_gives_stock_scores(model, grid, weights, on_gram):
    X, y = rows(900, 0, 8)
    one_hot = np.eye(3)[np.digitize(X[:, -1], [-1, 1])]
    X = np.c_[X * np.logspace(-1, 3, 8) + 5, one_hot, np.ones(900)]
    work, candidates = work_of(model, X, y, SCORING, sample_weight=weights), grid_of(ALPHAS | grid)
    assert_like_stock(work, candidates, tolerance=1e-9)
    assert set(on_gram) == {True}
    assert fits_per_split(work, candidates, type(model)) == 0


@pytest.mark.parametrize(
    ("shape", "tol", "offset"),
    [((90, 4), 1e-4, 0), ((90, 120), 1e-4, 0), ((900, 12), 0, 0), ((900, 12), 1e-4, 1.7e12)],
    ids=["small", "wide", "no tolerance", "far from zero"],
)
def test_where_rounding_could_show_scores_are_stock_to_the_bit(shape, tol, offset, on_gram):
    X, y = rows(shape[0], 0, shape[1])
    work = work_of(Lasso(tol=tol, max_iter=50), X, y + offset, SCORING)
    assert_like_stock(work, grid_of(ALPHAS))
    assert on_gram.count(False) == 3 * 4


def test_a_nearly_perfect_fit_is_solved_on_the_rows():
    X, _ = rows(900, 0, 12)
    assert_like_stock(work_of(Lasso(alpha=1e-9), X, X.sum(axis=1), SCORING), [{}])


@pytest.mark.parametrize("offset", [0, 1.7e12], ids=["on the Gram matrix", "on the rows"])
def test_the_refit_takes_the_steps_of_fit(offset):
    X, y = rows(900, 0, 12)
    model, weights = ElasticNet(alpha=0.01), np.arange(900) % 4 / 3
    found = fit_candidate(work_of(model, X, y), {}, X, y + offset, weights)[-1]
    expected = clone(model).fit(X, y + offset, weights)
    assert np.array_equal(found.coef_, expected.coef_) == bool(offset)
    for name in ("coef_", "intercept_", "dual_gap_"):
        np.testing.assert_allclose(vars(found).pop(name), vars(expected).pop(name), 1e-9, 1e-12)
    assert_same_state(found, expected)

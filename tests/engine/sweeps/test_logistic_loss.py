"""Large tables are read in blocks, with scikit-learn's coefficients to the bit."""

import numpy as np
import pytest
from sklearn import clone
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_info, threadpool_limits

from foldwise.engine.fitting import fit_candidate
from foldwise.engine.sweeps import logistic_loss
from foldwise.engine.sweeps.base import Fold
from foldwise.engine.sweeps.logistic_loss import LogisticLoss
from tests.engine.kernels.fitted import assert_same_state
from tests.oracle import assert_like_stock, counting, grid_of, rows, splits_of, work_of

# Other builds may round blocks differently, and then read the whole table.
KNOWN_BLAS = {
    library.get("architecture") for library in threadpool_info() if library["user_api"] == "blas"
} == {"Haswell"}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(logistic_loss, "_BLOCK_BYTES", 2**14)
    with threadpool_limits(1):
        yield


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("width", "params", "weights"),
    [
        (16, {}, None),
        (21, {"class_weight": "balanced"}, None),
        (22, {"fit_intercept": False}, np.arange(1003) % 4 / 3),
        (63, {"max_iter": 2}, None),
    ],
)
def test_blocks_give_the_same_scores_and_model(width, params, weights):
    (X, y), model = rows(1003, width=width), LogisticRegression(**params)
    work = work_of(model, X, y, ["neg_log_loss"], sample_weight=weights)
    with counting(LogisticLoss, "minimise") as fits:
        assert_like_stock(work, grid_of({"C": [0.01, 30]}), splits_of(work)[:1])
        found = fit_candidate(work, {}, X, y, weights)[-1]
    assert_same_state(found, clone(model).fit(X, y, weights))
    assert [loss.in_blocks for loss in fits] == [True] * 3 or not KNOWN_BLAS


def test_a_blas_that_rounds_blocks_differently_reads_the_whole_table(monkeypatch):
    monkeypatch.setattr(logistic_loss, "dgemv", lambda alpha, a, x, beta, y: y + a @ x)
    assert not LogisticLoss(Fold(*rows(1003, width=16), None, ()), LogisticRegression()).in_blocks

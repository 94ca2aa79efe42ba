import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits
from xgboost import XGBRegressor

from foldwise.engine.kernels.exact_histograms import ShortRows
from tests.engine.kernels.fitted import compiled
from tests.oracle import assert_like_stock, grid_of, splits_of, work_of


@pytest.mark.parametrize("spread", [0, 9], ids=["exact sums", "sums that round"])
@pytest.mark.parametrize("form", ["joined", "rare"])
@pytest.mark.parametrize("kernel", ["histogram_boosting", "xgboost_trees"])
def test_boosting_on_short_rows_equals_stock(kernel, form, spread, monkeypatch):
    compiled(kernel)
    rng, made, shorten = np.random.default_rng(0), [], ShortRows.of
    few = rng.integers(3, size=(900, 9)) if form == "joined" else rng.random((900, 40)) < 0.02
    X = np.column_stack([rng.normal(size=900), few])
    signal = (X @ rng.normal(size=X.shape[1]))[:450] * 10.0 ** (spread * rng.normal(size=450) / 3)
    X[::9, 2] = np.nan
    monkeypatch.setattr(ShortRows, "of", lambda *rows: made.append(shorten(*rows)) or made[-1])
    model = HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=2)
    model = XGBRegressor(n_estimators=5, n_jobs=1) if kernel == "xgboost_trees" else model
    work = work_of(model, X, np.r_[signal, -signal])
    with threadpool_limits(1):
        assert_like_stock(work, grid_of({"max_depth": [5]}), splits_of(work)[:1])
    assert made[-1].least_rows < 300
    assert bool(len(made[-1].shares)) == (form == "joined")

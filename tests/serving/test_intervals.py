import re

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from foldwise.diagnostics.predictions import split_predictions
from foldwise.serving.inputs import values_of
from foldwise.serving.intervals import Calibration, Intervals, calibrate, splits_to_fit
from tests.serving.fitting import Fitted, table_of


def draw(noise, rows, seed):
    """Only the noise depends on `spread` and `kind`. A group's rows share `mark` and an effect."""
    rng = np.random.default_rng(seed)
    x, spread, group = rng.normal(size=rows), rng.random(rows), np.arange(rows) // 4
    kind = rng.choice(["calm", "wild", None], rows)
    errors = {
        "skewed": rng.lognormal(size=rows),
        "uneven": rng.standard_t(4, rows) * (0.1 + 2 * spread) * (1 + 2 * (kind == "wild")),
        "groups": 2 * rng.normal(size=rows)[group] + 0.3 * rng.normal(size=rows),
    }[noise]
    frame = pd.DataFrame({"x": x, "spread": spread, "kind": kind, "y": 2 * x + errors})
    if noise == "groups":
        frame = frame.assign(mark=1000 * rng.random(rows)[group], group=group)
    return frame


@threadpool_limits.wrap(1)  # as in a worker
def calibrated(frame, estimator, **spec):
    fitted = Fitted(table_of(frame), "y", estimator, **spec)
    problem = fitted.problem
    frames = [split_predictions(problem, {}, at) for at in [*splits_to_fit(problem), None]]
    stored = calibrate(problem, pd.concat(frames)).model_dump_json()
    return fitted, Calibration.model_validate_json(stored)


@pytest.mark.parametrize("noise", ["skewed", "uneven", "groups"])
def test_intervals_cover_new_rows_within_three_points(noise):
    # Trees can learn a group's effect from its mark, so errors within known groups would flatter.
    spec = {"groups": "group", "params": {"n_estimators": 10}} if noise == "groups" else {}
    estimator = "ExtraTreesRegressor" if spec else "Ridge"
    fitted, calibration = calibrated(draw(noise, 6000, 0), estimator, **spec)
    new = table_of(draw(noise, 10_000, 1)).frame
    predicted = fitted.pipeline.predict(new)
    for level in (0.8, 0.9):
        low, high = Intervals(calibration, level)(values_of(new, fitted.columns), predicted).items.T
        assert (new["y"] < low).mean() == pytest.approx((1 - level) / 2, abs=0.02)
        covered = new["y"].between(low, high)
        assert covered.mean() == pytest.approx(level, abs=0.03)
        if noise == "uneven":
            parts = [new["spread"] > 0.5, new["kind"] == "wild"]
            assert covered.groupby(parts).mean().tolist() == pytest.approx([level] * 4, abs=0.04)
            widths = pd.Series(high - low).groupby(parts).mean()
            assert widths[True, True] > 4 * widths[False, False]


def test_in_time_order_the_coverage_of_the_holdout_is_reported():
    frame = draw("skewed", 1000, 0).assign(day=range(1000))
    frame.loc[800:, "y"] += 1
    fitted, calibration = calibrated(frame, "Ridge", order_by="day")
    intervals, held = Intervals(calibration, 0.8), fitted.problem.holdout
    low, high = intervals(
        values_of(held.X, fitted.columns), fitted.pipeline.predict(held.X)
    ).items.T
    [notice] = intervals.warnings
    assert f"covered {np.mean((low <= held.y) & (held.y <= high)):.3f}" in notice.message


def test_in_time_order_one_calm_period_does_not_narrow_later_intervals():
    rng, day = np.random.default_rng(0), np.arange(3000)
    x, season = rng.normal(size=3000), day // 600 % 3
    noise = rng.normal(size=3000) * np.where(day // 600 == 1, 0.2, 1)
    frame = pd.DataFrame({"day": day, "x": x, "season": season, "y": 3 * x + noise})
    _, calibration = calibrated(frame, "Ridge", order_by="day")
    [notice] = Intervals(calibration, 0.9).warnings
    assert float(re.search(r"covered (\d\.\d+)", notice.message)[1]) > 0.8

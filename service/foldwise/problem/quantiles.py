"""The quantile that a job's estimator predicts, which decides its default metric."""

from collections.abc import Iterator
from typing import Any

from foldwise.errors import Invalid
from foldwise.problem.grids import as_list
from foldwise.schemas.common import Params
from foldwise.schemas.scoring import Metric
from foldwise.schemas.spec import JobSpec

# For each estimator: the setting that asks for a quantile, and the quantile's name and default.
_QUANTILE_LOSSES = {
    "GradientBoostingRegressor": ("loss", "quantile", "alpha", 0.9),
    "HistGradientBoostingRegressor": ("loss", "quantile", "quantile", None),
    "LGBMRegressor": ("objective", "quantile", "alpha", 0.9),
    "XGBRegressor": ("objective", "reg:quantileerror", "quantile_alpha", None),
    "DummyRegressor": ("strategy", "quantile", "quantile", None),
}


def pinball_metric(spec: JobSpec) -> Metric | None:
    """The pinball loss at the quantile that every candidate predicts; None if they do not.

    A grid that also tries other losses is looking for the best estimate of the middle.
    """
    found = [
        quantile
        for grid in as_list(spec.param_grid)
        for quantile in _quantiles(spec.estimator, spec.params, grid)
    ]
    if None in found or not found:
        return None
    if any(quantile != found[0] or isinstance(quantile, dict) for quantile in found):
        raise Invalid(
            "The candidates predict different quantiles, so no default metric can compare them. "
            "Run one job for each quantile, or set scoring.",
            "scoring",
        )
    if type(found[0]) not in (int, float) or not 0 <= found[0] <= 1:
        return None  # the check of the parameter itself says what is wrong
    return Metric(metric="mean_pinball_loss", params={"alpha": found[0]})


def _quantiles(name: Any, fixed: Any, grid: Any) -> Iterator[Any]:
    """What each arrangement of an estimator predicts: a quantile, or None for anything else."""
    fixed = fixed if isinstance(fixed, dict) else {}
    tried: Params = {key: [value] for key, value in fixed.items()} | {
        key.removeprefix("model__"): values if isinstance(values, list) else [values]
        for key, values in grid.items()
    }
    if holder := next((key for key in ("model", "regressor") if key in tried), None):
        for each in tried[holder]:
            inner = each if isinstance(each, dict) else {"estimator": each}
            shared = tried if holder != "model" or inner.get("estimator") == name else grid
            rest = {k.removeprefix("regressor__"): v for k, v in shared.items() if k != holder}
            yield from _quantiles(inner.get("estimator"), inner.get("params"), rest)
    elif isinstance(name, str) and name in _QUANTILE_LOSSES:
        setting, asks, level, default = _QUANTILE_LOSSES[name]
        for loss in tried.get(setting, [None]):
            yield from tried.get(level, [default]) if loss == asks else [None]
    else:
        yield None

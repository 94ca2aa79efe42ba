"""`"param_grid": "auto"`: the catalogue's grid, cut to fit the job and its data."""

from collections.abc import Callable
from typing import Any

import numpy as np

from service.schemas.common import Params
from service.schemas.spec import JobSpec
from service.tuning.catalogue import tree
from service.tuning.catalogue.registry import ENTRIES
from service.tuning.space import Space

# Past these many training rows, a parameter keeps no more than this many values.
_THINNING = ((100_000, 4),)
_THINNING_WHEN_COSTLY = ((20_000, 2), (5000, 3))


def suggest_grid(
    spec: JobSpec, model: Any, rows: int, space_of: Callable[[Params], Space]
) -> Params:
    """Leaves alone what `params` fixes, and drops values that could not run."""
    grid, costly = _catalogue_grid(model, spec.params)
    steps = {step.name for step in spec.steps}
    grid = {f"model__{k}" if k.partition("__")[0] in steps else k: v for k, v in grid.items()}
    space = space_of(grid)
    runnable = [params for params in space if not space.obstacle(params)]
    kept = {
        key: [value for value in values if any(params[key] == value for params in runnable)]
        for key, values in grid.items()
    }
    thinning = _THINNING_WHEN_COSTLY if costly else _THINNING
    most = next((most for least_rows, most in thinning if rows > least_rows), None)
    return {key: _thinned(values, most) for key, values in kept.items() if values}


def _catalogue_grid(model: Any, fixed: Params) -> tuple[Params, bool]:
    if tree.translates_labels(model):
        model = tree.members(model)[tree.XGBOOST]
    entry = ENTRIES[type(model).__name__]
    grid = {key: values for key, values in entry.grid.items() if key not in fixed}
    if not entry.wraps or getattr(model, entry.wraps) is None:
        return grid, entry.costly
    prefix, described = f"{entry.wraps}__", fixed.get(entry.wraps)
    inner = described.get("params", {}) if isinstance(described, dict) else {}
    inner = inner | {k.removeprefix(prefix): v for k, v in fixed.items() if k.startswith(prefix)}
    inner_grid, costly = _catalogue_grid(getattr(model, entry.wraps), inner)
    return grid | {prefix + k: v for k, v in inner_grid.items()}, entry.costly or costly


def _thinned(values: list[Any], most: int | None) -> list[Any]:
    """The middle value of each of `most` equal stretches."""
    if most is None or len(values) <= most:
        return values
    return [values[part[(len(part) - 1) // 2]] for part in np.array_split(range(len(values)), most)]

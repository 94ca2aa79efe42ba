"""`"param_grid": "auto"`: the catalogue's grid, cut to fit the job and its data."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from foldwise.catalogue import nesting
from foldwise.catalogue.registry import ENTRIES
from foldwise.problem.grids import Grid
from foldwise.problem.space import Space
from foldwise.schemas.common import Params
from foldwise.schemas.spec import JobSpec

# Past these many training rows, a parameter keeps no more than this many values.
_THINNING = ((100_000, 4),)
_THINNING_WHEN_COSTLY = ((20_000, 2), (5000, 3))


def suggest_grid(
    spec: JobSpec, model: Any, y: np.ndarray, space_of: Callable[[list[Grid]], Space]
) -> Params:
    """Leaves alone what `params` fixes, and drops values that could not run."""
    grid, costly = _catalogue_grid(model, spec.params, y)
    steps = {step.name for step in spec.steps}
    grid = {f"model__{k}" if k.partition("__")[0] in steps else k: v for k, v in grid.items()}
    thinning = _THINNING_WHEN_COSTLY if costly else _THINNING
    most = next((most for rows, most in thinning if len(y) > rows), None)
    return {key: _thinned(values, most) for key, values in _runnable(grid, space_of).items()}


def _catalogue_grid(model: Any, fixed: Params, y: np.ndarray | None) -> tuple[Params, bool]:
    if nesting.translates_labels(model):
        model = nesting.members(model)[nesting.XGBOOST]
    entry = ENTRIES[type(model).__name__]
    grid = {key: values for key, values in entry.grid.items() if key not in fixed}
    if y is not None and entry.in_target_units in grid:
        grid[entry.in_target_units] = _in_units_of(y, grid[entry.in_target_units])
    if not entry.wraps or getattr(model, entry.wraps) is None:
        return grid, entry.costly
    prefix, described = f"{entry.wraps}__", fixed.get(entry.wraps)
    inner = described.get("params", {}) if isinstance(described, dict) else {}
    inner = inner | {k.removeprefix(prefix): v for k, v in fixed.items() if k.startswith(prefix)}
    inner_grid, costly = _catalogue_grid(getattr(model, entry.wraps), inner, None)
    return grid | {prefix + k: v for k, v in inner_grid.items()}, entry.costly or costly


def _in_units_of(y: np.ndarray, values: list[float]) -> list[float]:
    spread = float(y.std())
    power = round(math.log10(spread)) if 0 < spread < math.inf else 0
    return [float(f"{value * 10.0**power:.3g}") for value in values]


def _runnable(grid: Params, space_of: Callable[[list[Grid]], Space]) -> Params:
    """The values that some candidate can run with; if none can, a key may clash with `params`."""
    fewer = ({key: grid[key] for key in grid if key != left_out} for left_out in grid)
    for tried in (grid, *fewer):
        space = space_of([tried])
        if runnable := [params for params in space if not space.obstacle(params)]:
            return {
                key: [value for value in values if any(p[key] == value for p in runnable)]
                for key, values in tried.items()
            }
    return {}


def _thinned(values: list[Any], most: int | None) -> list[Any]:
    """The middle value of each of `most` equal stretches."""
    if most is None or len(values) <= most:
        return values
    return [values[part[len(part) // 2]] for part in np.array_split(np.arange(len(values)), most)]

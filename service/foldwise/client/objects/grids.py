"""A notebook's grids and distributions as a job's `param_grid`."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from foldwise.client.objects.pipeline import JobPipeline
from foldwise.client.objects.refusal import cannot_send, name_of
from foldwise.client.objects.values import L1_RATIOS, estimator_json, value_json
from foldwise.schemas.common import Params


def as_grids(param_grid: Any) -> list[Params]:
    """One grid or several, as a list."""
    return [dict(grid) for grid in ([param_grid] if hasattr(param_grid, "keys") else param_grid)]


def grid_json(grid: Params) -> Params:
    """A grid whose keys are already the job's."""
    return {key: _axis(values, f"param_grid[{key!r}]") for key, values in grid.items()}


def pipeline_grids(grids: Sequence[Params], pipeline: JobPipeline) -> list[Params]:
    """The grids under the job's keys, with the candidates in the notebook's order."""
    return [each for grid in grids for each in _in_order(_renamed(grid, pipeline))]


def _renamed(grid: Params, pipeline: JobPipeline) -> Params:
    """Its keys stand in the order of the notebook's sorted keys."""
    renamed = {pipeline.keys[step]: ["passthrough"] for step in pipeline.placeholders}
    for key in sorted(grid):
        step, where = pipeline.step_of(key), f"param_grid[{key!r}]"
        name, values = pipeline.job_key(key), grid[key]
        renamed.pop(name, None)
        if key == step:
            renamed[name] = [_swapped(value, pipeline.steps[step], where) for value in values]
            continue
        values = _axis(values, where)
        owners = {name_of(each) for each in grid.get(step, ())}
        is_logistic = (owners or {pipeline.steps[step]["estimator"]}) == {"LogisticRegression"}
        is_penalty = key.removeprefix(step).strip("_") == "penalty"
        if is_logistic and is_penalty and set(values) <= L1_RATIOS.keys():
            name, values = name.removesuffix("penalty") + "l1_ratio", [*map(L1_RATIOS.get, values)]
        if name in renamed:
            raise cannot_send(where, "penalty and l1_ratio are one parameter now", "Tune l1_ratio.")
        renamed[name] = values
    return renamed


def _swapped(value: Any, replaced: Params, where: str) -> Any:
    """On the server, a replacement of the same class inherits the parameters that it leaves out."""
    if value is None or isinstance(value, str | Mapping):
        return value
    inherited = replaced["params"] if name_of(value) == replaced["estimator"] else None
    return estimator_json(value, where, inherited)


def _in_order(grid: Params) -> Iterator[Params]:
    """`ParameterGrid` goes by sorted keys, and among equal scores the first candidate wins.

    Where the new names sort differently, the slowest keys are spread over several grids.
    """
    if not all(isinstance(values, list) for values in grid.values()):
        yield grid
        return
    keys = [key for key, values in grid.items() if len(values) > 1]
    spread = keys[: next(n for n in range(len(keys) + 1) if keys[n:] == sorted(keys[n:]))]
    for chosen in product(*(grid[key] for key in spread)):
        yield grid | {key: [value] for key, value in zip(spread, chosen, strict=True)}


def _axis(values: Any, where: str) -> Any:
    if not hasattr(values, "rvs"):
        return value_json(values, where)
    kind = getattr(getattr(values, "dist", None), "name", name_of(values))
    if kind in ("uniform", "loguniform", "reciprocal", "randint"):
        low, high = (end.item() for end in values.support())
        if kind == "randint":
            return {kind: [int(low), int(high) + 1]}
        return {"uniform" if kind == "uniform" else "loguniform": [low, high]}
    fix = "Put it in a RandomizedSearchCV, whose draws are made here."
    raise cannot_send(where, f"the server does not draw from {kind}", fix)

"""A job's grids under the keys, and with the values, that scikit-learn takes."""

from collections.abc import Iterable
from itertools import product
from typing import Any

from foldwise.problem.grids import Distribution
from foldwise.problem.space import Space
from foldwise.reports.source import Code, PythonSource
from foldwise.schemas.common import Params


def preprocessing_variable(estimator: str) -> Code:
    """What the script calls the preprocessing of an estimator that has its own."""
    return Code(f"preprocessing_for_{estimator}")


def stock_grids(space: Space, source: PythonSource) -> list[Params] | None:
    """None if a key or value differs by the estimator that the same grid puts above it."""
    grids = []
    for grid in space.grids:
        readings = [_readings(space, grid, key, source) for key in grid]
        models: Any = grid.get("model", [None])
        steps = [_own_preprocessing(space, {"model": model}) for model in models]
        alternatives: list[list[Any]] = [*readings, steps]
        if any(len({source.line(each) for each in own}) > 1 for own in alternatives):
            return None
        grids.append(dict(own[0] for own in readings) | steps[0])
    return grids


def one_by_one(space: Space, candidates: Iterable[Params]) -> list[Params]:
    """A grid for each candidate."""
    return [
        {path: [value] for path, value in space.build(params).items()}
        | _own_preprocessing(space, params)
        for params in candidates
    ]


def _own_preprocessing(space: Space, params: Params) -> Params:
    name = space.inputs.other_name(params)
    return {"preprocessing": [preprocessing_variable(name)]} if name else {}


def _readings(space: Space, grid: Params, key: str, source: PythonSource) -> list[tuple[str, Any]]:
    above = [
        other for other in grid if other != key and _leads_to(space.path(other), space.path(key))
    ]
    return [
        _reading(space, dict(zip(above, chosen, strict=True)), key, grid[key], source)
        for chosen in product(*(grid[other] for other in above))
    ]


def _leads_to(path: str, other: str) -> bool:
    return other.startswith(path.removesuffix("__estimators") + "__")


def _reading(
    space: Space, above: Params, key: str, values: Any, source: PythonSource
) -> tuple[str, Any]:
    drawn = isinstance(values, Distribution)
    built = [space.build(above | {key: value}) for value in (values.extremes if drawn else values)]
    [path] = built[0].keys() - space.build(above).keys() - {"preprocessing"}
    return path, _drawn(values, source) if drawn else _listed([each[path] for each in built])


def _drawn(values: Distribution, source: PythonSource) -> Any:
    return source.call(source.name("scipy.stats", values.kind), *values.frozen().args)


def _listed(values: list[Any]) -> list[Any] | range:
    if len(values) > 5 and all(type(value) is int for value in values) and values[0] < values[1]:
        steps = range(values[0], values[-1] + 1, values[1] - values[0])
        if len(steps) == len(values) and list(steps) == values:
            return steps
    return values

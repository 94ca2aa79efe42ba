"""What a job's estimators need of the preprocessing, read from the names in its spec."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from foldwise.catalogue.layout import MONOTONIC, MOST_CATEGORIES
from foldwise.catalogue.registry import ENTRIES
from foldwise.columns.auto import EstimatorNeeds
from foldwise.interrupts import checkpoint
from foldwise.problem.grids import as_list, grid_keys
from foldwise.schemas.common import Params
from foldwise.schemas.spec import JobSpec

_Setting = tuple[str, Any]
"""A parameter's own name, and one value that the job gives it."""


def shared_needs(spec: JobSpec) -> EstimatorNeeds:
    """What suits every estimator that the job names anywhere."""
    settings = [("estimator", spec.estimator), *_settings(spec.params)]
    tried = [each for grid in as_list(spec.param_grid) for each in _tried(grid)]
    return _needs(spec, settings + tried)


def needs_by_estimator(spec: JobSpec) -> dict[str, EstimatorNeeds]:
    """What suits each class that a candidate can have as its `model`. The job's own is first.

    Grid keys into automatic branches must mean the same for every candidate, so a job with such
    keys has one preprocessing.
    """
    own = {branch.name for branch in spec.branches}
    paths = [key.split("__") for key in grid_keys(spec.param_grid)]
    if any(path[0] == "preprocessing" and own.isdisjoint(path[1:2]) for path in paths):
        return {spec.estimator: shared_needs(spec)}
    settings: dict[str, list[_Setting]] = defaultdict(list)
    settings[spec.estimator] += [("estimator", spec.estimator), *_settings(spec.params)]
    for grid in as_list(spec.param_grid):
        models, others = grid.get("model"), {k: v for k, v in grid.items() if k != "model"}
        for model in models if isinstance(models, list) else [spec.estimator]:
            if name := class_named(model):
                settings[name] += [*_settings({"model": model} if models else {}), *_tried(others)]
    return {name: _as_native(name, spec, each) for name, each in settings.items()}


def class_named(model: Any) -> str | None:
    """The catalogue's class that a grid's value stands for, if it stands for one."""
    name = model.get("estimator") if isinstance(model, dict) else model
    return name if isinstance(name, str) and name in ENTRIES else None


def mentions(spec: JobSpec, packages: tuple[str, ...]) -> bool:
    """Whether the job names an estimator from one of these packages."""
    words = _strings([spec.estimator, spec.params, spec.param_grid, _steps(spec)])
    return any(ENTRIES[word].package in packages for word in ENTRIES.keys() & set(words))


def _needs(spec: JobSpec, settings: list[_Setting]) -> EstimatorNeeds:
    words = set(_strings([*(value for _, value in settings), _steps(spec)]))
    named = [ENTRIES[word] for word in words & ENTRIES.keys()]
    return EstimatorNeeds(
        sparse=all(entry.sparse or entry.takes_text for entry in named),
        non_negative="chi2" in words or any(entry.non_negative for entry in named),
        fixed_width=any(key in MONOTONIC and isinstance(value, dict) for key, value in settings),
        by_position=any(_counts_columns(*setting) for setting in settings),
        class_variances=bool(words & {"GaussianNB", "QuadraticDiscriminantAnalysis"}),
    )


def _as_native(name: str, spec: JobSpec, settings: list[_Setting]) -> EstimatorNeeds:
    """A booster gets codes and gaps, unless a step comes between or a parameter rules them out."""
    needs = _needs(spec, settings)
    exact = ("tree_method", "exact") in settings
    if not ENTRIES[name].native or spec.steps or needs.by_position or exact:
        return needs
    bins = [value if type(value) is int else 0 for key, value in settings if key == "max_bins"]
    named = _strings([value for key, value in settings if key == "categorical_features"])
    most = min([MOST_CATEGORIES, *bins])
    return replace(needs, native=True, most_categories=most, categories=frozenset(named))


def _counts_columns(key: str, value: Any) -> bool:
    listed = key in (*MONOTONIC, "categorical_features", "interaction_cst")
    return listed and isinstance(value, list) and not all(isinstance(v, str) for v in value)


def _steps(spec: JobSpec) -> list[Any]:
    return [[step.estimator, step.params] for step in spec.steps]


def _tried(grid: Params) -> Iterator[_Setting]:
    for key, values in grid.items():
        for value in values if isinstance(values, list) else [values]:
            yield from _settings({key: value})


def _settings(value: Any) -> Iterator[_Setting]:
    """Those of an object of parameters, and of every estimator inside it.

    Numbers, which are most of a long grid, are left out: only `max_bins` bears on preprocessing.
    """
    if isinstance(value, list):
        for each in value:
            yield from _settings(each)
    elif isinstance(value, dict):
        checkpoint()
        for key, each in value.items():
            if not isinstance(each, int | float) or key.endswith("max_bins"):
                yield key.rpartition("__")[2], each
            yield from _settings(each)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        checkpoint()
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)

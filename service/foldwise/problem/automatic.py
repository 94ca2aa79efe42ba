"""Resolves the spec of an `"estimator": "auto"` job: its task, its defaults and its estimators."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd

from foldwise.catalogue.learners import LEARNERS
from foldwise.columns.auto import EstimatorNeeds
from foldwise.errors import Invalid
from foldwise.problem.needs import needs_by_estimator
from foldwise.problem.target import Target, read_target
from foldwise.schemas.common import Task
from foldwise.schemas.datasets import Column
from foldwise.schemas.spec import Family, JobSpec
from foldwise.settings import Settings

BUDGET_SECONDS = 60.0
FAMILIES: list[Family] = list(get_args(Family))

_MOST_DOUBTFUL_VALUES = 20
_EVEN_CLASSES = 3  # the commonest has at most this many times the rows of the rarest
_NEED_AN_ESTIMATOR = ("params", "search", "select", "nested_cv")


def resolve(
    spec: JobSpec, column: Column, values: pd.Series, settings: Settings
) -> tuple[JobSpec, Task, Target]:
    """The spec with the defaults of `auto`, its task, and the target as that task reads it."""
    _check(spec)
    task = spec.task or _infer_task(column, values.dropna())
    try:
        target = read_target(column, values, task)
    except Invalid as error:
        if error.field != "estimator":
            raise
        raise Invalid(_WRONG_TASK[task].format(column.name), "task") from None
    if spec.is_automatic:
        spec = spec.changed(
            param_grid={},
            families=spec.families or FAMILIES,
            ensemble=spec.ensemble is not False,
            time_limit=spec.time_limit or min(BUDGET_SECONDS, settings.time_limit),
        )
    return spec.changed(task=task), task, target


_WRONG_TASK = {
    "regression": '{!r} holds labels, and regression predicts numbers. Set "task": '
    '"classification".',
    "classification": '{!r} is continuous. Set "task": "regression" or, if its numbers are '
    "classes, upload the file with this column's type set to category.",
}


def without_choices(spec: JobSpec, task: Task) -> JobSpec:
    """The spec of a job that names its estimator, less the fields that only `auto` reads."""
    if spec.task not in (None, task):
        message = f'{spec.estimator} is for {task}. Leave task out, or set "estimator": "auto".'
        raise Invalid(message, "task")
    if spec.families is not None and set(spec.families) != set(FAMILIES):
        message = 'families narrows "estimator": "auto". Leave out either it or the estimator.'
        raise Invalid(message, "families")
    return spec.changed(task=None, families=None, ensemble=None)


def as_model_grid(spec: JobSpec, task: Task) -> JobSpec:
    """For `auto`, the ordinary job with its pipeline: a linear model, and others swapped in."""
    if spec.estimator != "auto":
        return spec
    linear = LEARNERS["linear"].model(task, {})["estimator"]
    if not spec.is_automatic:
        return spec.changed(estimator=linear)
    tried = [each for each in LEARNERS.values() if each.family in (spec.families or FAMILIES)]
    return spec.changed(estimator=linear, param_grid={"model": [t.model(task, {}) for t in tried]})


def learners_needs(spec: JobSpec, task: Task) -> dict[str, EstimatorNeeds]:
    """What suits each learner, whichever are tried, so that a candidate means one pipeline."""
    models = [learner.model(task, {}) for learner in LEARNERS.values()]
    plain = as_model_grid(spec, task)
    needs = needs_by_estimator(plain.changed(param_grid={"model": models}))
    for name, own in needs.items():
        # Sparse input would keep the others from their kernels. Gradient boosting gets target
        # encoding, so that a blend can see the categories in a third way.
        encoded = name.startswith("GradientBoosting")
        needs[name] = replace(
            own, sparse=own.sparse and name == plain.estimator, fixed_width=encoded
        )
    return needs_by_estimator(plain) | needs


def _check(spec: JobSpec) -> None:
    fix = "Name an estimator, or leave {} out."
    if spec.families == []:
        raise Invalid(f"families is empty. Choose from {', '.join(FAMILIES)}.", "families")
    if spec.preprocessing_version == 1:
        message = '"estimator": "auto" needs the latest preprocessing. '
        raise Invalid(message + fix.format("preprocessing_version"), "preprocessing_version")
    grids = spec.param_grid if isinstance(spec.param_grid, list) else [spec.param_grid]
    if not spec.is_automatic and not all("model" in grid for grid in grids):
        message = "A grid needs an estimator whose parameters it sets. "
        raise Invalid(message + fix.format("param_grid"), "estimator")
    for field in (*_NEED_AN_ESTIMATOR, "engine") if spec.is_automatic else ["params"]:
        if getattr(spec, field) != JobSpec.model_fields[field].default:
            message = f'"estimator": "auto" runs its own search, and does not take {field}. '
            raise Invalid(message + fix.format(field), field)


def _infer_task(column: Column, values: pd.Series) -> Task:
    """A few whole numbers may be classes, counts or ratings. Only 0, 1, ... in even shares tell."""
    if column.type != "number":
        return "classification"
    numbers, counts = np.unique(values.to_numpy(dtype=float), return_counts=True)
    if (numbers != numbers.round()).any():
        return "regression"
    if len(numbers) <= 2:
        return "classification"
    if len(numbers) > min(_MOST_DOUBTFUL_VALUES, len(values) / 2):
        return "regression"
    numbered = np.array_equal(numbers, np.arange(len(numbers)))
    if numbered and counts.max() <= _EVEN_CLASSES * counts.min():
        return "classification"
    raise Invalid(
        f"{column.name!r} holds {len(numbers)} whole numbers from {numbers[0]:g} to "
        f'{numbers[-1]:g}, which could be classes or amounts. Set task to "classification" or '
        '"regression".',
        "task",
    )

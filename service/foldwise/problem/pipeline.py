"""A job's unfitted pipeline: `preprocessing`, the user's steps, `model`."""

from collections.abc import Iterator
from typing import Any

from sklearn.pipeline import Pipeline

from foldwise.catalogue.build import Builder, check_names
from foldwise.catalogue.registry import ENTRIES
from foldwise.columns.auto import EstimatorNeeds
from foldwise.columns.stock import column_transformer
from foldwise.schemas.column_plan import ColumnPlan
from foldwise.schemas.spec import JobSpec

_RESERVED = ("preprocessing", "model", "steps", "memory", "verbose", "transform_input")


def make_pipeline(spec: JobSpec, plan: ColumnPlan | None, builder: Builder) -> Pipeline:
    """Stock objects only, so that the fitted pipeline loads without this package."""
    check_names([step.name for step in spec.steps], _RESERVED, "steps")
    steps = [("preprocessing", column_transformer(plan, builder))] if plan else []
    for i, step in enumerate(spec.steps):
        built = builder.estimator(step.estimator, step.params, "transformer", f"steps.{i}.params")
        steps.append((step.name, built))
    model = builder.estimator(spec.estimator, spec.params, builder.kind, "params")
    return Pipeline([*steps, ("model", model)])


def needs_of(spec: JobSpec) -> EstimatorNeeds:
    """What suits every estimator that the job names anywhere: they share one preprocessing."""
    steps = [[step.estimator, step.params] for step in spec.steps]
    words = set(_strings([spec.estimator, spec.params, spec.param_grid, steps]))
    named = [ENTRIES[word] for word in words & ENTRIES.keys()]
    return EstimatorNeeds(
        sparse=all(entry.sparse for entry in named),
        non_negative="chi2" in words or any(entry.non_negative for entry in named),
    )


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)

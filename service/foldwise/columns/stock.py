"""A column plan as scikit-learn's own `ColumnTransformer`, which defines the right answers."""

from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from foldwise.catalogue.build import Builder
from foldwise.columns.steps import KINDS
from foldwise.schemas.column_plan import ColumnPlan
from foldwise.schemas.spec import Step


def column_transformer(plan: ColumnPlan, builder: Builder) -> ColumnTransformer:
    """The unfitted `preprocessing` step, which is also what is stored and what scripts spell."""
    branches = [
        (b.name, Pipeline([(step.name, _built(step, builder)) for step in b.steps]), [*b.columns])
        for b in plan.branches
    ]
    return ColumnTransformer(branches, sparse_threshold=float(plan.sparse))


def _built(step: Step, builder: Builder) -> Any:
    """A step that has no kind of its own is any transformer in the catalogue."""
    if step.estimator in KINDS:
        return KINDS[step.estimator].stock(step.params, builder)
    return builder.estimator(step.estimator, step.params, "transformer", "preprocessing")

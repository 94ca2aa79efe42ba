"""A column plan as scikit-learn's own `ColumnTransformer`, which defines the right answers."""

from dataclasses import replace
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from foldwise.catalogue.build import Builder
from foldwise.catalogue.registry import ENTRIES
from foldwise.columns.steps import KINDS
from foldwise.schemas.column_plan import Branch, ColumnPlan


def column_transformer(plan: ColumnPlan, builder: Builder) -> ColumnTransformer:
    """The unfitted `preprocessing` step, which is also what is stored and what scripts spell."""
    branches = [
        (branch.name, _branch(branch, builder, f"preprocessing.branches.{at}"), [*branch.columns])
        for at, branch in enumerate(plan.branches)
    ]
    return ColumnTransformer(branches, sparse_threshold=plan.sparse_threshold)


def _branch(branch: Branch, builder: Builder, field: str) -> Any:
    """A job's own steps come from the catalogue, which checks their parameters."""
    as_in_sklearn, steps, position = replace(builder, sklearn_defaults=True), [], 0
    for step in branch.steps:
        if branch.automatic or step.estimator not in ENTRIES:
            built = KINDS[step.estimator].stock(step.params, builder)
        else:
            at = f"{field}.steps.{position}.params"
            built = as_in_sklearn.estimator(step.estimator, step.params, "transformer", at)
        position += step.estimator not in ("ToFloat", "Flatten")  # which the job did not write
        steps.append((step.name, built))
    return Pipeline(steps) if steps else "passthrough"

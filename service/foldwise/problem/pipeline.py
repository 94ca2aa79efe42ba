"""A job's unfitted pipeline: `preprocessing`, the user's steps, `model`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from foldwise.catalogue.build import Builder, check_names
from foldwise.columns.layout import layout_of
from foldwise.columns.stock import column_transformer
from foldwise.problem.needs import class_named
from foldwise.schemas.column_plan import ColumnPlan
from foldwise.schemas.common import Params
from foldwise.schemas.datasets import Column
from foldwise.schemas.spec import JobSpec

_RESERVED = ("preprocessing", "model", "steps", "memory", "verbose", "transform_input")


class ModelInput(NamedTuple):
    """A column plan, and a builder that knows where that plan puts each column."""

    plan: ColumnPlan | None
    builder: Builder

    def preprocessing(self) -> ColumnTransformer:
        """A fresh `preprocessing` step."""
        assert self.plan is not None
        return column_transformer(self.plan, self.builder)

    def builder_for(self, path: str) -> Builder:
        """The builder for a pipeline's key. A job's own branches get scikit-learn's defaults."""
        own = (b.name for b in (self.plan.branches if self.plan else ()) if not b.automatic)
        if path.startswith(tuple(f"preprocessing__{name}__" for name in own)):
            return replace(self.builder, sklearn_defaults=True)
        return self.builder


class ModelInputs:
    """The input of the job's own estimator, and of those that its grid swaps in."""

    def __init__(
        self, spec: JobSpec, plan: ColumnPlan | None, features: Sequence[Column], builder: Builder
    ) -> None:
        def input_of(each: ColumnPlan | None) -> ModelInput:
            if spec.preprocessing_version == 1:  # which hands column names on as they are
                return ModelInput(each, builder)
            layout = layout_of(each, spec.steps, features, len(builder.classes or ()))
            return ModelInput(each, replace(builder, layout=layout))

        self.own = input_of(plan)
        others = plan.by_estimator if plan else {}
        self.others = {name: input_of(each) for name, each in others.items()}

    def other_name(self, candidate: Params) -> str | None:
        """The candidate's estimator, if that has a plan other than the job's own."""
        name = class_named(candidate.get("model"))
        return name if name in self.others else None

    def of(self, candidate: Params) -> ModelInput:
        """The input of the candidate's estimator."""
        return self.others.get(self.other_name(candidate) or "", self.own)


def make_pipeline(spec: JobSpec, own: ModelInput) -> Pipeline:
    """Stock objects only, so that the fitted pipeline loads without this package."""
    check_names([step.name for step in spec.steps], _RESERVED, "steps")
    builder, steps = own.builder, [("preprocessing", own.preprocessing())] if own.plan else []
    for i, step in enumerate(spec.steps):
        built = builder.estimator(step.estimator, step.params, "transformer", f"steps.{i}.params")
        steps.append((step.name, built))
    model = builder.estimator(spec.estimator, spec.params, builder.kind, "params")
    return Pipeline([*steps, ("model", model)])

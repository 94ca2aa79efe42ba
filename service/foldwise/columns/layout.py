"""Follows each column through a plan's steps, to find where it stands in the output."""

from collections.abc import Sequence

from foldwise.catalogue.layout import ColumnLayout
from foldwise.schemas.column_plan import Branch, ColumnPlan
from foldwise.schemas.datasets import Column
from foldwise.schemas.spec import Step

_KEEP_ORDER = {
    *("SimpleImputer", "KNNImputer", "ToFloat", "ToMatrix", "OrdinalEncoder", "Binarizer"),
    *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"),
    *("PowerTransformer", "QuantileTransformer", "FunctionTransformer"),
}
_KEEP_WIDTH = {"IsMissing", "Normalizer", "FunctionTransformer"}

_Sources = list[str | None] | None
"""For each output column, the feature whose order it keeps, if any. None if the width can vary."""


def layout_of(
    plan: ColumnPlan | None, steps: Sequence[Step], features: Sequence[Column], classes: int
) -> ColumnLayout:
    """The layout after the plan and then the job's own `steps`."""
    whole = Branch(name="", columns=[column.name for column in features], steps=[])
    sources: list[str | None] = []
    fixed = True
    for branch in plan.branches if plan else [whole]:
        output = _through([*branch.steps, *steps], [*branch.columns], classes)
        if output is None:
            fixed = False
            break
        sources += output
    positions = {name: at for at, name in enumerate(sources) if name is not None}
    native = plan.native_categories if plan else []
    return ColumnLayout(
        features={column.name: column for column in features},
        positions=positions,
        width=len(sources) if fixed else None,
        categories=tuple(positions[name] for name in native if name in positions),
    )


def _through(steps: Sequence[Step], sources: list[str | None], classes: int) -> _Sources:
    for step in steps:
        name, params = step.estimator, step.params
        if params.get("add_indicator"):
            return None
        if name == "DateParts":
            sources = [None] * (len(sources) * len(params["parts"]))
        elif name in _KEEP_ORDER and params.get("func") not in ("abs", "square"):
            continue
        elif name in _KEEP_WIDTH or (name == "TargetEncoder" and classes <= 2):
            sources = [None] * len(sources)
        else:
            return None
    return sources

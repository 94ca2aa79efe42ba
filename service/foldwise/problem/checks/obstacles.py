"""Why a candidate cannot run, found without fitting it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from foldwise.catalogue import nesting
from foldwise.catalogue.scorers import missing_response
from foldwise.problem.checks.branches import BranchChecker
from foldwise.problem.checks.rules import RULES, FoldShape, components_wanted, shape_after
from foldwise.schemas.common import Params

_PASS_WEIGHTS_ON = ("Voting", "Stacking", "Calibrated", "TransformedTarget")


@dataclass(frozen=True, eq=False)
class CandidateRequirements:
    """The input, scorers and weights that every candidate of a job must support."""

    fold: FoldShape  # before any preprocessing
    branches: BranchChecker
    scorers: Mapping[str, Any]
    weighted: bool


class _NestedEstimator(NamedTuple):
    """One estimator or transformer in a pipeline, with its path and parameters."""

    path: str
    name: str
    params: Params
    is_step: bool
    refuses_missing: bool


class PipelineChecker:
    """Checks many parameter settings against one pipeline's estimators, without cloning it."""

    def __init__(self, pipeline: Pipeline, requirements: CandidateRequirements) -> None:
        model = pipeline.steps[-1][1]
        self._reason = missing_response(requirements.scorers, model) or (
            _unweighted(model) if requirements.weighted else None
        )
        self._parts = [
            _part(path, estimator)
            for name, step in pipeline.steps
            if name != "preprocessing"
            for path, estimator in nesting.walk(step, name)
        ]

    def most_components(self, settings: Mapping[str, Params]) -> int:
        """The most columns that a step which cannot add any is asked to give."""
        return max(
            components_wanted(part.name, part.params | settings.get(part.path, {}))
            for part in self._parts
        )

    def obstacle(self, settings: Mapping[str, Params], fold: FoldShape) -> str | None:
        """The first thing wrong, once each estimator has the `settings` under its key."""
        handed_on = fold
        for part in self._parts:
            params = part.params | settings.get(part.path, {})
            if "__" not in part.path:
                fold = handed_on
            if fold.missing and part.refuses_missing:
                return (
                    f"{part.name} cannot take missing values, and the features have some. "
                    'Use "preprocessing": "auto", or a SimpleImputer step.'
                )
            if part.name in RULES and (reason := RULES[part.name](part.name, params, fold)):
                return reason
            if part.is_step:
                handed_on = shape_after(part.name, params, fold)
        return self._reason


def _part(path: str, estimator: Any) -> _NestedEstimator:
    wrapper = any(hasattr(child, "fit") for child in nesting.children(estimator).values())
    refuses = (
        not wrapper
        and not path.endswith(("__transformer", "__final_estimator"))
        and not type(estimator).__name__.startswith(("Dummy", "FunctionTransformer"))
        and not get_tags(estimator).input_tags.allow_nan
    )
    is_step = "__" not in path and path != "model"
    return _NestedEstimator(path, type(estimator).__name__, dict(vars(estimator)), is_step, refuses)


def _unweighted(model: Any) -> str | None:
    name = type(model).__name__
    inner = nesting.children(model)
    if name.startswith(_PASS_WEIGHTS_ON):
        fitted = (each for key, each in inner.items() if key != "transformer")
        reasons = (_unweighted(each) for each in fitted if hasattr(each, "fit"))
        return next(filter(None, reasons), None)
    if has_fit_parameter(model, "sample_weight"):
        return None
    return f"{name} cannot weight rows. Use another estimator, or leave sample_weight out."

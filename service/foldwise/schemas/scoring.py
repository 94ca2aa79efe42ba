"""How a request names its metrics."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag, model_validator

from foldwise.schemas.common import Input, Params, optional

_LOSSES = ("_error", "_loss", "_deviance", "cost")


class Metric(Input):
    """One of scikit-learn's metric functions with its arguments, or the cost of mistakes."""

    name: str = Field(
        "",
        max_length=64,
        description="What the results call it. By default a name such as `neg_mean_pinball_loss`.",
    )
    metric: str = Field(description="A function such as `fbeta_score`, or `cost`.")
    params: Params = Field({}, description="Its keyword arguments.")
    response_method: Literal["predict", "predict_proba", "decision_function"] | None = optional(
        "As in `make_scorer`. By default, what suits the function."
    )

    @model_validator(mode="after")
    def _named(self) -> "Metric":
        self.name = self.name or self.scorer_name
        return self

    @property
    def is_loss(self) -> bool:
        """Whether lower is better, so that its scores are negated."""
        return self.metric.endswith(_LOSSES) and not self.metric.startswith("d2_")

    @property
    def scorer_name(self) -> str:
        """What scikit-learn calls a scorer of this function, or would if it had one."""
        if self.is_loss:
            return "neg_" + self.metric.replace("_score_loss", "_score")
        return self.metric if self.metric.startswith("d2_") else self.metric.removesuffix("_score")


def _form(scoring: Any) -> str:
    if isinstance(scoring, list):
        return "<list>"
    return "<metric>" if isinstance(scoring, dict | Metric) else "<name>"


_Name = Annotated[str, Tag("<name>")]
_Metric = Annotated[Metric, Tag("<metric>")]
_Entry = Annotated[_Name | _Metric, Discriminator(_form)]
Scoring = Annotated[_Name | _Metric | Annotated[list[_Entry], Tag("<list>")], Discriminator(_form)]
"""A scorer's name or a `Metric`, or a list of those."""


def entries_of(scoring: Scoring | None) -> list[str | Metric]:
    """The metrics as a list, however many were written."""
    if scoring is None:
        return []
    return list(scoring) if isinstance(scoring, list) else [scoring]


def name_of(entry: str | Metric) -> str:
    """What the results call a metric."""
    return entry if isinstance(entry, str) else entry.name


def scorer_name_of(entry: str | Metric) -> str:
    """The name that tells what a metric measures, whatever the user has called it."""
    return entry if isinstance(entry, str) else entry.scorer_name

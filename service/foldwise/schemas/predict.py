"""Asking a model for predictions and scores."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, Field, SkipValidation

from foldwise.schemas.common import Input, Label, Notice
from foldwise.schemas.lazy_list import OR_LAZY, Paths
from foldwise.schemas.scoring import Scoring

Row = SkipValidation[dict[str, Any] | list[Any]]
"""Only a model can tell whether a row is right."""

MOST_KEPT = 200

Level = Annotated[float, Field(gt=0, lt=1)]
"""The share of actual values that prediction intervals should hold."""


class RowSource(Input):
    """The input of predict or score: either `rows` or `dataset`."""

    row_paths: ClassVar[Paths] = frozenset({(), ("rows",)})

    rows: Annotated[list[Row], OR_LAZY] | None = Field(
        None, description="Objects, or lists in the model's column order."
    )
    dataset: str | None = Field(None, description="A stored dataset's id.")


class PredictRequest(RowSource):
    """Rows to predict: either `rows` or `dataset`."""

    probabilities: bool = False
    keep: list[str] | None = Field(
        None,
        max_length=MOST_KEPT,
        description="Columns, such as an id, to return beside the predictions as they were sent.",
    )
    interval: Level | None = Field(
        None, description="For a regressor: give intervals that hold this share of actual values."
    )
    explain: bool = Field(False, description="Give each column's contribution to each answer.")


class Explanation(BaseModel):
    """Why a row got its answer. `base` plus the contributions is `value`."""

    output: Literal["probability", "margin", "value"] = Field(
        description="What `value` is. A margin is the model's score before any link function."
    )
    label: Label | None = Field(
        alias="class", description="The positive class of two, or the predicted one of several."
    )
    exact: bool = Field(description="False if the contributions are estimated from a sample.")
    base: float = Field(description="What the model says before it knows any column.")
    value: float
    contributions: dict[str, float] = Field(description="Shapley values, by column.")


class Predictions(BaseModel):
    """One answer for each row, in the rows' order."""

    model_id: str
    predictions: list[Label | None]
    classes: list[Label] | None = Field(None, description="The columns of `probabilities`.")
    probabilities: list[list[float | None]] | None = Field(None, description="When asked for.")
    intervals: list[list[float | None]] | None = Field(None, description="Each `[low, high]`.")
    explanations: list[Explanation] | None = Field(None, description="When asked for.")
    kept: dict[str, list[Label | None]] | None = Field(None, description="What `keep` named.")
    warnings: list[Notice]


class ScoreRequest(RowSource):
    """Rows with their target, which is last in a list row: either `rows` or `dataset`."""

    scoring: Scoring | None = Field(
        None, description="As in a job. By default the job's, and then the usual ones."
    )


class ConfusionMatrix(BaseModel):
    """How often each label was taken for each other."""

    labels: list[Label]
    counts: list[list[int]] = Field(description="A row per actual label, a column per predicted.")


class ClassScores(BaseModel):
    """One class against the rest. A figure is null where it would divide by zero."""

    label: Label
    precision: float | None
    recall: float | None
    f1: float | None
    support: int


class Residuals(BaseModel):
    """Actual minus predicted."""

    mean: float | None
    std: float | None
    min: float | None
    q25: float | None
    median: float | None
    q75: float | None
    max: float | None
    mean_absolute: float | None
    root_mean_squared: float | None


class Score(BaseModel):
    """How well a model did on rows whose target is known."""

    model_id: str
    rows: int = Field(description="The rows that had a target.")
    score: float | None = Field(description="The first metric.")
    scores: dict[str, float | None]
    confusion_matrix: ConfusionMatrix | None = None
    per_class: list[ClassScores] | None = None
    residuals: Residuals | None = None
    warnings: list[Notice]

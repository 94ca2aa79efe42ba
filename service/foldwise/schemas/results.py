"""What a job found, in detail."""

from typing import Literal

from pydantic import BaseModel, Field

from foldwise.schemas.common import Label, Notice, Page, Params, optional

CandidateStatus = Literal["pending", "running", "complete", "dropped", "failed"]


class Scores(BaseModel):
    """One candidate in one metric. `mean` is null until every split has a score."""

    mean: float | None
    std: float | None
    splits: list[float | None]
    provisional_mean: float | None = Field(
        None, description="Of the splits scored so far, while there are some but not all."
    )
    train_mean: float | None = None
    train_std: float | None = None
    train_splits: list[float | None] | None = None


class Candidate(BaseModel):
    """One setting of the parameters, and how it scored."""

    index: int
    params: Params
    status: CandidateStatus = Field(
        description="`running` from its first fit to its last, `dropped` if the search or the job "
        "ended it before then, and `failed` once it has an `error`."
    )
    rank: int | None = Field(description="Null while splits are still to come.")
    error: str | None
    fit_seconds: float | None = Field(description="Mean per split; shared work is divided up.")
    scores: dict[str, Scores]
    iteration: int = Field(0, description="The round of a `halving` or `bayes` search.")
    n_resources: int | None = Field(None, description="Rows used in a `halving` round.")
    tied_with_best: bool | None = Field(
        None, description="Cannot be told from the winner. Null where the test does not apply."
    )
    p_value: float | None = None


class Results(Page[Candidate]):
    """A job's candidates."""

    warnings: list[Notice] = Field([], description="Where the test for ties does not apply.")


class Prediction(BaseModel):
    """What the winner said of a row that it was not fitted on."""

    row: int = Field(description="The row's position in the dataset, from 0.")
    part: Literal["cv", "holdout"]
    split: int | None = Field(description="The split that tested the row; null in the hold-out.")
    actual: Label
    predicted: Label | None
    probabilities: list[float | None] | None = optional(
        "When asked for, in the order of the model's `classes`."
    )


class Importance(BaseModel):
    """How much one parameter or column mattered."""

    name: str
    importance: float
    std: float | None = None


class Importances(BaseModel):
    """Which parameters and columns mattered, most first."""

    parameters: list[Importance] = Field(description="Shares of the variance in mean scores.")
    columns: list[Importance] = Field(description="Hold-out score lost when shuffled.")
    warnings: list[Notice] = []


class Plot(BaseModel):
    """A picture that suits a job."""

    name: str
    title: str

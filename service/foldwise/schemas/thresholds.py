"""What each cut-off between two classes would do."""

from pydantic import BaseModel, Field

from foldwise.schemas.common import Label, Page


class Threshold(BaseModel):
    """The figures when rows whose probability is at least `threshold` are called positive."""

    threshold: float
    precision: float | None = Field(description="Null where no row is flagged.")
    recall: float | None
    f1: float | None
    flagged: float = Field(description="The share of the rows that are called positive.")
    cost: float | None = Field(description="The mean cost of a row. Null unless costs were given.")
    score: float | None = Field(description="In `scoring`, with scikit-learn's sign.")


class BestThreshold(Threshold):
    """The threshold with the highest out-of-fold `score`."""

    holdout: Threshold | None = Field(description="On rows that had no part in choosing it.")


class Thresholds(Page[Threshold]):
    """A job's thresholds, lowest first, judged by the winner's out-of-fold probabilities."""

    positive_label: Label
    scoring: str = Field(description="What chose `best`: `cost`, or a metric.")
    best: BestThreshold

"""Whether a served model is still right, and whether another is better."""

from datetime import datetime

from pydantic import BaseModel, Field

from foldwise.schemas.common import Input, Notice
from foldwise.schemas.datasets import ColumnType
from foldwise.schemas.jobs import Interval
from foldwise.schemas.names import Line, Tags


class RetrainRequest(Input):
    """The new data for a model's job."""

    dataset: str = Field(description="A dataset's id.")
    search: bool = Field(True, description="False keeps the model's winning parameters.")
    name: Line | None = Field(None, description="By default the model's.")
    tags: Tags = Field({}, description="These are added to the model's.")


class Comparison(BaseModel):
    """Two models' scores on the same rows, with scikit-learn's sign: higher is better."""

    model_ids: list[str] = Field(description="The model in the path, and then `with`.")
    metric: str
    rows: int = Field(description="The rows that had a target.")
    scores: list[float | None]
    difference: float | None = Field(description="The first score minus the second.")
    interval: Interval | None = Field(description="Of the difference.")
    better: str | None = Field(description="A model's id, if the interval leaves out zero.")
    warnings: list[Notice]


class ColumnDrift(BaseModel):
    """How one input, or the prediction, compares with training."""

    name: str
    type: ColumnType
    drifted: bool = Field(description="Whether it differs by more than chance and by 0.05 or more.")
    distance: float = Field(
        description="The largest change in the share of rows that are missing, in one category, "
        "or up to one value. It lies between 0 and 1."
    )
    missing: float = Field(description="The share of rows with no value.")
    training_missing: float
    unseen: float = Field(description="The share in new categories, or outside training's range.")
    change: str | None = Field(description="If it drifted, the clearest change, in words.")


class Drift(BaseModel):
    """A model's inputs and predictions, against those of training."""

    model_id: str
    rows: int
    since: datetime | None = Field(None, description="For recent requests, when counting starts.")
    drifted: bool = Field(description="Whether any column or the prediction has.")
    columns: list[ColumnDrift]
    prediction: ColumnDrift
    warnings: list[Notice] = []

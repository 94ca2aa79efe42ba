"""Stored models and their aliases."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from foldwise.schemas.column_plan import StoredPlan
from foldwise.schemas.common import Input, Label, Notice, Params, Task
from foldwise.schemas.datasets import Column
from foldwise.schemas.spec import StoredSpec


class Model(BaseModel):
    """A fitted pipeline that answers predict and score."""

    id: str
    name: str | None = None
    tags: dict[str, str] = {}
    job_id: str
    estimator: str
    task: Task
    target: Column
    columns: list[Column] = Field(description="The inputs, in the order that list rows follow.")
    example: dict[str, Any] = Field(description="A row that predict accepts.")
    read_csv: Params | None = Field(
        None,
        description="The arguments of `pandas.read_csv` that read the uploaded file for the "
        "downloaded pipeline. Null unless that was a delimited file.",
    )
    classes: list[Label] | None
    threshold: float | None = Field(
        None, description="The job's: it predicts `positive_label` from this probability up."
    )
    params: Params = Field(description="The candidate, with keys as the grid wrote them.")
    spec: StoredSpec
    request: Params | None = Field(
        None, description="The job as it was sent, less defaults. Null if 0.1.0 stored it."
    )
    column_plan: StoredPlan = None
    cv_score: float | None
    holdout_scores: dict[str, float | None] | None
    versions: dict[str, str]
    size_bytes: int
    warnings: list[Notice] = []
    created_at: datetime


class AliasTarget(Input):
    """The model that an alias should name."""

    model_id: str
    force: bool = Field(False, description="Switch even if the alias's callers could not use it.")


class AliasChange(BaseModel):
    """One switch of an alias."""

    model_id: str
    changed_at: datetime
    is_rollback: bool = False


class Alias(BaseModel):
    """A stable name for whichever model should answer."""

    name: str
    model_id: str
    history: list[AliasChange] = Field(description="Newest first, the present model included.")

"""A job's state and outcome."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from foldwise.schemas.column_plan import StoredPlan
from foldwise.schemas.common import Input, Notice, Params, Task
from foldwise.schemas.spec import Family, JobSpec, StoredSpec

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED = ("queued", "running")
JobOrder = Literal["created_at", "status", "estimator", "target", "best_score", "holdout_score"]


class RowCounts(BaseModel):
    """Where the dataset's rows went."""

    train: int
    holdout: int
    dropped: int


class Progress(BaseModel):
    """Counts cells: one candidate on one split."""

    done: int = 0
    total: int = Field(description="In a race it falls as candidates are dropped.")
    reused: int = Field(0, description="Cells that were stored before this run began.")
    dropped: int = Field(0, description="Cells that a race saves. They are not in `total`.")
    eta_seconds: float | None = None


class Leader(BaseModel):
    """The candidate that is ahead so far."""

    index: int
    params: Params
    score: float = Field(description="Its mean in the first metric, over the splits that it has.")
    splits: int = Field(description="How many splits that is.")
    provisional: bool = Field(description="Whether it lacks some splits.")


class Member(BaseModel):
    """One of the candidates that make up the model of an `"estimator": "auto"` job."""

    index: int = Field(description="Its place in the results, by which it can be refitted alone.")
    family: Family
    estimator: str
    weight: float = Field(description="The members' weights add up to 1.")
    score: float = Field(description="Its own mean in the first metric.")


class Interval(BaseModel):
    """A confidence interval."""

    low: float
    high: float
    level: float = 0.95
    method: str


class Finding(Notice):
    """A plain reading of the results, with the next step."""

    param_grid: Params | list[Params] | None = Field(None, description="The grid to send next.")


class JobCheck(BaseModel):
    """What a job would do."""

    spec: JobSpec
    task: Task
    features: list[str]
    column_plan: StoredPlan = None
    rows: RowCounts
    candidates: int
    splits: int
    cells: int
    warnings: list[Notice]


class Job(BaseModel):
    """A tuning job. The scores are in the first metric, with scikit-learn's sign."""

    id: str
    name: str | None = None
    tags: dict[str, str] = {}
    status: Status
    spec: StoredSpec
    request: Params | None = Field(
        None, description="The job as it was sent, less defaults. Null if 0.1.0 stored it."
    )
    task: Task
    features: list[str]
    column_plan: StoredPlan = None
    rows: RowCounts
    progress: Progress
    leader: Leader | None = Field(
        None, description="From the first score until the job succeeds; it stays after a cancel."
    )
    best_index: int | None = None
    best_params: Params | None = None
    best_score: float | None = None
    members: list[Member] | None = Field(
        None, description="For `auto`: the blend, heaviest first, or the one model that won."
    )
    baseline_score: float | None = Field(None, description="A dummy's score on the same splits.")
    holdout_score: float | None = None
    holdout_scores: dict[str, float | None] | None = None
    holdout_interval: Interval | None = None
    holdout_baseline_score: float | None = None
    nested_score: float | None = None
    nested_scores: list[float | None] | None = Field(None, description="One per outer split.")
    model_id: str | None = None
    findings: list[Finding] = []
    warnings: list[Notice] = []
    error: str | None = None
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None

    @property
    def ended(self) -> bool:
        """Whether the status is final."""
        return self.status not in UNFINISHED


class RefitRequest(Input):
    """Which candidate to turn into a model, or at which threshold, or both."""

    candidate: int | None = Field(
        None, ge=0, description="Its `index` in the job's results. By default the winner."
    )
    threshold: float | None = Field(
        None, ge=0, le=1, description="Predict `positive_label` from this probability up."
    )

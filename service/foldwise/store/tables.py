"""The declared schema. A change here needs a migration in `alembic/versions`.

Documents are JSON kept as text, because a JSON column would turn `1.0` into `1`.
"""

from datetime import UTC, datetime
from secrets import token_hex

from sqlalchemy import Double
from sqlmodel import Field, SQLModel


def new_id(kind: str) -> str:
    """An id that says what it names, such as `job_5f0c2a9e1b7d4c68`."""
    return f"{kind}_{token_hex(8)}"


def now() -> datetime:
    """The present, in UTC."""
    return datetime.now(UTC)


class Chunk(SQLModel, table=True):
    """A piece of a file that belongs to a dataset, job or model."""

    __tablename__ = "chunks"

    owner: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    position: int = Field(primary_key=True)
    data: bytes


class DatasetRow(SQLModel, table=True):
    """An uploaded table's description. Its rows are a Parquet file in `chunks`."""

    __tablename__ = "datasets"

    id: str = Field(primary_key=True)
    created_at: datetime = Field(index=True)
    digest: str
    idempotency_key: str | None = Field(default=None, unique=True)
    document: str


class JobRow(SQLModel, table=True):
    """A job, which is also its own entry in the queue."""

    __tablename__ = "jobs"

    id: str = Field(primary_key=True)
    created_at: datetime = Field(index=True)
    started_at: datetime | None = None
    finished_at: datetime | None = None
    status: str = Field(index=True)
    dataset_id: str = Field(index=True)
    idempotency_key: str | None = Field(default=None, unique=True)
    request_digest: str
    claim: str | None = None
    lease_until: float = Field(default=0, sa_type=Double)
    done: int = 0
    reused: int = 0
    dropped: int = 0
    attempts: int = 0  # begun since the job last stored a cell
    leader: str | None = None
    eta_seconds: float | None = Field(default=None, sa_type=Double)
    searched_seconds: float = Field(default=0, sa_type=Double)
    fitting: bytes | None = None  # a JSON list of the candidates that workers have in hand
    document: str


class RoundRow(SQLModel, table=True):
    """The candidates and splits that a job's search proposed together."""

    __tablename__ = "rounds"

    job_id: str = Field(primary_key=True, foreign_key="jobs.id", ondelete="CASCADE")
    position: int = Field(primary_key=True)
    document: bytes


class DecisionRow(SQLModel, table=True):
    """Something that a job's search decided, for a resumed job to read back."""

    __tablename__ = "decisions"

    job_id: str = Field(primary_key=True, foreign_key="jobs.id", ondelete="CASCADE")
    name: str = Field(primary_key=True)
    document: bytes


class CellBatch(SQLModel, table=True):
    """Cells that finished together. Other jobs with the same `context` may reuse them."""

    __tablename__ = "cell_batches"

    id: str = Field(primary_key=True)
    job_id: str = Field(index=True, foreign_key="jobs.id", ondelete="CASCADE")
    context: str | None = Field(index=True)
    document: bytes


class ModelRow(SQLModel, table=True):
    """A fitted model's description. It outlives its job and its dataset."""

    __tablename__ = "models"

    id: str = Field(primary_key=True)
    created_at: datetime = Field(index=True)
    document: str


class AliasRow(SQLModel, table=True):
    """A stable name, and the model that it names now."""

    __tablename__ = "aliases"

    name: str = Field(primary_key=True)
    model_id: str = Field(index=True, foreign_key="models.id")


class AliasChangeRow(SQLModel, table=True):
    """One entry in an alias's history."""

    __tablename__ = "alias_changes"

    name: str = Field(primary_key=True, foreign_key="aliases.name", ondelete="CASCADE")
    position: int = Field(primary_key=True)
    model_id: str
    changed_at: datetime
    is_rollback: bool = False


class KeyRow(SQLModel, table=True):
    """An API key, with the hash of its secret."""

    __tablename__ = "api_keys"

    id: str = Field(primary_key=True)
    name: str
    role: str
    digest: str = Field(unique=True)
    created_at: datetime


class Revision(SQLModel, table=True):
    """One counter that rises whenever something that servers keep in memory changes."""

    __tablename__ = "revision"

    id: str = Field(primary_key=True)
    number: int

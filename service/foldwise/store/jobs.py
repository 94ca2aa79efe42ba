"""Jobs, as clients see and change them."""

from typing import Any

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, func, select

from foldwise.errors import Busy, Conflict
from foldwise.schemas.common import Page
from foldwise.schemas.jobs import UNFINISHED, Job, JobOrder, Leader
from foldwise.schemas.names import ListFilters
from foldwise.store import cells, files
from foldwise.store.database import Database
from foldwise.store.queries import matching, newest, require
from foldwise.store.tables import DatasetRow, JobRow
from foldwise.tables.samples import SAMPLES

_SCORES = ("best_score", "holdout_score")


def add(
    db: Database, job: Job, idempotency_key: str | None, request_digest: str, max_queued: int
) -> Job:
    """Queue a job, or return the one that this key queued before."""
    with db.write() as session:
        if earlier := _by_key(session, idempotency_key, request_digest):
            return earlier
        if job.spec.dataset not in SAMPLES:
            require(session, DatasetRow, job.spec.dataset, "dataset")
        queued = select(func.count()).where(JobRow.status == "queued")
        if session.exec(queued).one() >= max_queued:
            raise Busy(
                f"{max_queued} jobs are queued, which is the limit (FOLDWISE_MAX_QUEUED_JOBS). "
                "Try again when some have started."
            )
        row = JobRow(
            id=job.id,
            created_at=job.created_at,
            status=job.status,
            dataset_id=job.spec.dataset,
            idempotency_key=idempotency_key,
            request_digest=request_digest,
            document=job.model_dump_json(),
        )
        session.add(row)
    return job


def by_key(db: Database, idempotency_key: str, request_digest: str) -> Job | None:
    """The job that this key queued, if any."""
    with db.read() as session:
        return _by_key(session, idempotency_key, request_digest)


def get(db: Database, job_id: str) -> Job:
    with db.read() as session:
        return to_job(require(session, JobRow, job_id, "job"))


def exists(db: Database, job_id: str) -> bool:
    """Whether the job has not been deleted."""
    with db.read() as session:
        return session.exec(select(JobRow.id).filter_by(id=job_id)).first() is not None


def page(
    db: Database,
    limit: int,
    offset: int,
    dataset: str | None,
    status: str | None,
    sort: JobOrder = "created_at",
    descending: bool = True,
    filters: ListFilters | None = None,
) -> Page[Job]:
    """Jobs that have no value for `sort` come last. Scores are sorted within each metric."""
    key = _sort_key(db, sort)
    order = key.desc() if descending else key.asc()
    # Left alone, the usual order is read from its index.
    order = order if sort == "created_at" else order.nulls_last()
    groups = [key.is_(None), _first_metric(db)] if sort in _SCORES else []
    with db.read() as session:
        where = matching(db, JobRow, filters)
        equal = {"dataset_id": dataset, "status": status}
        rows, total = newest(session, JobRow, limit, offset, *groups, order, where=where, **equal)
        return Page(items=[to_job(row) for row in rows], total=total)


def count_unfinished(db: Database) -> dict[str, int]:
    """How many jobs are queued, and how many are running."""
    query = select(JobRow.status, func.count()).where(col(JobRow.status).in_(UNFINISHED))
    with db.read() as session:
        counts = dict(session.exec(query.group_by(col(JobRow.status))).all())
    return {status: counts.get(status, 0) for status in UNFINISHED}


def delete(db: Database, job_id: str) -> None:
    """Delete an ended job and its cells. Its model stays."""
    with db.deleting() as session:
        row = require(session, JobRow, job_id, "job")
        if row.status in UNFINISHED:
            raise Conflict(f"Job {job_id} is {row.status}. Cancel it first.")
        cells.hand_on(session, job_id)
        session.delete(row)
        files.remove_all(session, job_id)


def read_file(db: Database, job_id: str, name: str) -> bytes | None:
    """Something that was worked out for a job on demand, if it has been."""
    with db.read() as session:
        return files.get(session, job_id, name)


def write_file(db: Database, job_id: str, name: str, data: bytes) -> None:
    with db.write() as session:
        require(session, JobRow, job_id, "job")
        files.put(session, job_id, name, data)


def to_job(row: JobRow) -> Job:
    """The document, with what changes often laid over it from the columns."""
    job = Job.model_validate_json(row.document)
    counts = {
        "done": row.done,
        "total": job.progress.total + job.progress.dropped - row.dropped,
        "reused": row.reused,
        "dropped": row.dropped,
        "eta_seconds": row.eta_seconds,
    }
    has_leader = row.leader and row.status != "succeeded"
    return job.model_copy(
        update={
            "status": row.status,
            "started_at": row.started_at,
            "finished_at": row.finished_at,
            "progress": job.progress.model_copy(update=counts),
            "leader": Leader.model_validate_json(row.leader or "") if has_leader else None,
        }
    )


def _sort_key(db: Database, sort: JobOrder) -> ColumnElement[Any]:
    if sort in ("created_at", "status"):
        return getattr(JobRow, sort)
    document = db.as_json(JobRow.document)
    if sort in _SCORES:
        return document[sort].as_float()
    swaps = [("best_params", "model", "estimator"), ("best_params", "model")]
    paths = [*swaps, ("spec", "estimator")] if sort == "estimator" else [("spec", sort)]
    return func.lower(func.coalesce(*(document[path].as_string() for path in paths), ""))


def _first_metric(db: Database) -> ColumnElement[Any]:
    """Its name. `scoring` is a name or a named metric, or a list of those."""
    document = db.as_json(JobRow.document)
    paths = [(0, "name"), ("name",), (0,), ()]
    return func.coalesce(*(document[("spec", "scoring", *path)].as_string() for path in paths))


def _by_key(session: Session, key: str | None, request_digest: str) -> Job | None:
    row = session.exec(select(JobRow).filter_by(idempotency_key=key)).first() if key else None
    if row and row.request_digest != request_digest:
        raise Conflict(f"This Idempotency-Key was used for another job, {row.id}. Use a new key.")
    return to_job(row) if row else None

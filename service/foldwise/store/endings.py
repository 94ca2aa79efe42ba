"""The three ways in which a job ends: it succeeds, it fails, or it is cancelled."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import update
from sqlmodel import Session, col

from foldwise.errors import Conflict
from foldwise.schemas.jobs import UNFINISHED, Job
from foldwise.schemas.models import Model
from foldwise.store import files, models
from foldwise.store.cells import RESPONSES
from foldwise.store.database import Database
from foldwise.store.jobs import to_job
from foldwise.store.queries import require
from foldwise.store.queue import Claim, holding
from foldwise.store.tables import JobRow, now


def succeed(
    db: Database, claim: Claim, job: Job, model: Model, packed: Mapping[str, bytes]
) -> None:
    """Store a claimed job's outcome and its model, in one transaction."""
    with holding(db, claim) as session:
        models.put(session, model, packed)
        _end(session, job.id, "succeeded", document=job.model_dump_json(), eta_seconds=0)


def fail(db: Database, claim: Claim, reason: str) -> None:
    """End a claimed job with an error. Its results so far stay."""
    job = claim.job.model_copy(update={"error": reason})
    with holding(db, claim) as session:
        _end(session, job.id, "failed", document=job.model_dump_json(), eta_seconds=0)


def cancel(db: Database, job_id: str) -> Job:
    """End a job, whichever server runs it. Cancelling it again changes nothing."""
    with db.write() as session:
        row = require(session, JobRow, job_id, "job")
        _end(session, job_id, "cancelled", eta_seconds=None)
        session.refresh(row)
        if row.status != "cancelled":
            raise Conflict(f"Job {job_id} has already {row.status}; there is nothing to cancel.")
        return to_job(row)


def _end(session: Session, job_id: str, status: str, **columns: Any) -> None:
    """Only the first ending counts. It voids the claim, so the job's server can write no more."""
    unfinished = update(JobRow).filter_by(id=job_id).where(col(JobRow.status).in_(UNFINISHED))
    session.connection().execute(
        unfinished.values(status=status, claim=None, fitting=None, finished_at=now(), **columns)
    )
    files.remove_all(session, job_id, RESPONSES)

"""The queue: claiming a job, keeping the claim, and writing under it."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, case, update
from sqlmodel import Session, col, func, select

from foldwise.schemas.jobs import UNFINISHED, Job
from foldwise.store.database import Database
from foldwise.store.jobs import to_job
from foldwise.store.tables import JobRow, new_id, now

LEASE_SECONDS = 5.0
SUSPECT_AFTER = 2
"""After this many attempts in a row that stored no cell, a job may be what stops its server."""

_NO_SYNC = {"synchronize_session": False}


class ClaimLost(Exception):
    """The job was cancelled, or another server took it over."""


@dataclass(frozen=True)
class Claim:
    """The sole right to write a job's results."""

    job: Job
    token: str
    searched_seconds: float
    fruitless: int  # how many attempts in a row before this one stored no cell

    @property
    def resumed(self) -> bool:
        """Whether an earlier run stored anything."""
        return self.searched_seconds > 0


def claim(
    db: Database,
    running_here: Collection[str],
    only: Collection[str] | None = None,
    suspects: bool = True,
) -> Claim | None:
    """Take the oldest job that is queued, or whose server has stopped renewing its lease."""
    oldest = _oldest_claimable(db, running_here, only)
    if not suspects:
        oldest = oldest.where(col(JobRow.attempts) < SUSPECT_AFTER)
    with db.read() as session:  # so that an idle server never takes the writers' turn
        if not session.execute(oldest).first():
            return None
    token = new_id("claim")
    oldest = oldest.with_for_update(skip_locked=True)
    taking = update(JobRow).where(col(JobRow.id) == oldest.scalar_subquery())
    taking = taking.values(
        status="running",
        claim=token,
        attempts=JobRow.attempts + 1,
        lease_until=db.clock + LEASE_SECONDS,
        started_at=func.coalesce(JobRow.started_at, now()),
    )
    with db.write(alone=False) as session:
        row = session.scalar(taking.returning(JobRow), execution_options=_NO_SYNC)
        return Claim(to_job(row), token, row.searched_seconds, row.attempts - 1) if row else None


def renew(db: Database, claims: Collection[Claim], seconds: float = LEASE_SECONDS) -> set[str]:
    """Set the leases to end after `seconds`, and return the ids of the jobs still held."""
    held = select(JobRow.id).where(
        col(JobRow.id).in_([each.job.id for each in claims]),
        col(JobRow.claim).in_([each.token for each in claims]),
    )
    # A job in a long write cannot be claimed meanwhile, and must not hold up the others' leases.
    free = held.with_for_update(skip_locked=True)
    renewing = update(JobRow).where(col(JobRow.id).in_(free)).values(lease_until=db.clock + seconds)
    with db.write(alone=False) as session:
        session.connection().execute(renewing)
        return set(session.exec(held))


def release(db: Database, claims: Collection[Claim]) -> None:
    """Hand jobs back to resume with no wait. These attempts do not count against them."""
    held = update(JobRow).where(col(JobRow.claim).in_([each.token for each in claims]))
    earlier = case((col(JobRow.attempts) > 0, JobRow.attempts - 1), else_=0)
    with db.write(alone=False) as session:
        session.connection().execute(held.values(lease_until=0, claim=None, attempts=earlier))


@contextmanager
def holding(db: Database, held: Claim, **changes: Any) -> Iterator[Session]:
    """A transaction that changes the job's row, and commits only while the claim stands."""
    fence = update(JobRow).filter_by(id=held.job.id, claim=held.token)
    fence = fence.values({"lease_until": db.clock + LEASE_SECONDS, **changes})
    with db.write(alone=False) as session:
        if not session.connection().execute(fence).rowcount:
            raise ClaimLost
        started = time.monotonic()
        yield session
        if time.monotonic() - started > LEASE_SECONDS / 2:  # or it would commit a lapsed lease
            session.connection().execute(fence)


def _oldest_claimable(
    db: Database, running_here: Collection[str], only: Collection[str] | None
) -> Select[Any]:
    query = select(JobRow.id).where(
        col(JobRow.status).in_(UNFINISHED),
        col(JobRow.lease_until) <= db.clock,
        col(JobRow.id).not_in(running_here),
    )
    if only is not None:
        query = query.where(col(JobRow.id).in_(only))
    return query.order_by(col(JobRow.created_at)).limit(1)

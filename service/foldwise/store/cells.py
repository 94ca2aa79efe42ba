"""A search's rounds and cells.

A cell's key is its candidate's key followed by its split's. Everything else that determines
it is in the batch's `context`.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson
from sqlalchemy import delete, insert, update
from sqlmodel import Session, col, select

from foldwise.engine.search_data import Cell
from foldwise.schemas.common import Params
from foldwise.schemas.jobs import UNFINISHED
from foldwise.search.trials import Trial
from foldwise.store.database import Database
from foldwise.store.tables import CellBatch, JobRow, RoundRow, new_id

RESPONSES = "responses/"
"""Begins the name of each job file that holds a cell's predictions, until the job ends."""


@dataclass(frozen=True)
class StoredRound:
    """A round, with keys in place of its splits' rows."""

    candidates: Sequence[Params]
    candidate_keys: Sequence[str]
    split_keys: Sequence[str]
    iteration: int
    n_resources: int | None
    dropped: Sequence[int] = ()

    def key(self, candidate: int, split: int) -> str:
        """The key of one cell, by positions."""
        return self.candidate_keys[candidate] + self.split_keys[split]

    def trials(self, cells: Mapping[str, Cell]) -> list[Trial]:
        """Each candidate with those of its cells that exist."""
        dropped = set(self.dropped)
        return [
            Trial(
                params,
                [cells.get(self.candidate_keys[at] + split) for split in self.split_keys],
                self.iteration,
                self.n_resources,
                at in dropped,
            )
            for at, params in enumerate(self.candidates)
        ]


def put_round(session: Session, job_id: str, position: int, stored: StoredRound) -> None:
    """Store a round. One that is proposed again, to go on or to resume, replaces its like."""
    connection = session.connection()
    connection.execute(delete(RoundRow).filter_by(job_id=job_id, position=position))
    row = {"job_id": job_id, "position": position, "document": dump(stored)}
    connection.execute(insert(RoundRow), row)


def put_cells(
    session: Session, job_id: str, context: str | None, cells: Mapping[str, Cell]
) -> None:
    """Store cells. With no context they are the job's alone, and no other job reuses them."""
    if cells:
        document = dump({key: cell[:-1] for key, cell in cells.items()})  # without `response`
        row = {"id": new_id("cells"), "job_id": job_id, "context": context, "document": document}
        session.connection().execute(insert(CellBatch), row)


def copied(context: str | None) -> str | None:
    """The context of a job's own copies of reused cells. Searches for reuse do not read those."""
    return context and f"copy of {context}"


def hand_on(session: Session, job_id: str) -> None:
    """Let other jobs' copies of a job's cells take their place, as it is about to be deleted."""
    contexts = select(CellBatch.context).filter_by(job_id=job_id).distinct()
    for context in filter(None, session.exec(contexts).all()):
        copies = select(CellBatch.id).filter_by(context=copied(context))
        batches = session.exec(copies.where(CellBatch.job_id != job_id)).all()
        lost = set(_cells(session, job_id=job_id, context=context)) if batches else set()
        for batch in batches:
            if lost and (found := lost.intersection(_cells(session, id=batch))):
                session.execute(update(CellBatch).filter_by(id=batch).values(context=context))
                lost -= found


def of_job(db: Database, job_id: str) -> dict[str, Cell]:
    with db.read() as session:
        return _cells(session, job_id=job_id)


def of_context(db: Database, context: str) -> dict[str, Cell]:
    with db.read() as session:
        return _cells(session, context=context)


def trials(db: Database, job_id: str) -> list[Trial]:
    """A job's candidates in the order proposed, with their cells and their status so far."""
    query = select(RoundRow.document).filter_by(job_id=job_id).order_by(col(RoundRow.position))
    state = select(JobRow.status, JobRow.fitting, col(JobRow.lease_until) > db.clock)
    with db.read() as session:
        rounds = [StoredRound(**orjson.loads(document)) for document in session.exec(query)]
        if not rounds:
            return []
        cells = _cells(session, job_id=job_id)
        status, fitting, server_is_alive = session.exec(state.where(JobRow.id == job_id)).one()
    found = [trial for stored in rounds for trial in stored.trials(cells)]
    if status not in UNFINISHED:
        for trial in found:
            trial.dropped = not trial.complete
    elif fitting and server_is_alive:
        for index in orjson.loads(fitting):
            found[index].fitting = True
    return found


def dump(value: object) -> bytes:
    """JSON in which every finite float reads back to the last bit."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def _cells(session: Session, **equal: str) -> dict[str, Cell]:
    documents = session.exec(select(CellBatch.document).filter_by(**equal))
    return {
        key: _cell(*fields)
        for document in documents
        for key, fields in orjson.loads(document).items()
    }


def _cell(
    test: list[Any], train: Any, fit: float, score: float, error: str, warnings: Iterable[str]
) -> Cell:
    return Cell(_scores(test), train and _scores(train), fit, score, error, tuple(warnings))


def _scores(values: list[Any]) -> tuple[float, ...]:
    # JSON has no NaN, so it was stored as null.
    return tuple([math.nan if v is None else v for v in values] if None in values else values)

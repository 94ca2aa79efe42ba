"""What a job's search strategy decided, by name, so that a resumed job need not decide again."""

from collections.abc import Mapping
from typing import Any

import orjson
from sqlalchemy import insert
from sqlmodel import Session, select

from foldwise.store.cells import dump
from foldwise.store.database import Database
from foldwise.store.tables import DecisionRow


def as_stored(value: Any) -> Any:
    """A decision as it will be read back, with lists for tuples and arrays."""
    return orjson.loads(dump(value))


def put(session: Session, job_id: str, decisions: Mapping[str, Any]) -> None:
    """Store new decisions, as part of a larger transaction. None is ever changed."""
    for name, value in decisions.items():
        row = {"job_id": job_id, "name": name, "document": dump(value)}
        session.connection().execute(insert(DecisionRow), row)


def of_job(db: Database, job_id: str) -> dict[str, Any]:
    """Every decision that a job has stored."""
    with db.read() as session:
        rows = session.exec(select(DecisionRow).filter_by(job_id=job_id))
        return {row.name: orjson.loads(row.document) for row in rows}

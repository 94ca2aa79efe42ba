"""Tells other processes that keys, aliases or models changed."""

from sqlmodel import Session

from foldwise.store.database import Database
from foldwise.store.tables import Revision

_ID = "cached"


def bump(session: Session) -> None:
    """Mark a change, in the transaction that makes it."""
    row = session.get(Revision, _ID) or Revision(id=_ID, number=0)
    row.number += 1
    session.add(row)


def current(db: Database) -> int:
    """A number that differs after any marked change."""
    with db.read() as session:
        row = session.get(Revision, _ID)
        return row.number if row else 0

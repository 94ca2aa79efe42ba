"""Large values, kept in chunks because one database value stops at 1 GB."""

from sqlalchemy import delete, insert
from sqlmodel import Session, col, select

from foldwise.settings import MB
from foldwise.store.tables import Chunk

CHUNK_BYTES = 4 * MB


def put(session: Session, owner: str, name: str, data: bytes) -> None:
    """Store a file, in place of any that has this owner and name."""
    session.execute(delete(Chunk).filter_by(owner=owner, name=name))
    view = memoryview(data)
    for position, start in enumerate(range(0, len(data) or 1, CHUNK_BYTES)):
        piece = view[start : start + CHUNK_BYTES]
        row = {"owner": owner, "name": name, "position": position, "data": piece}
        session.connection().execute(insert(Chunk), row)


def get(session: Session, owner: str, name: str) -> bytes | None:
    """The whole file, or None if there is none."""
    query = select(Chunk.data).filter_by(owner=owner, name=name).order_by(col(Chunk.position))
    pieces = session.exec(query).all()
    return b"".join(pieces) if pieces else None


def remove_all(session: Session, owner: str) -> None:
    """Delete every file of one owner."""
    session.execute(delete(Chunk).filter_by(owner=owner))

"""Large values, kept in chunks because one database value stops at 1 GB."""

import io
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from sqlalchemy import delete, func, insert
from sqlmodel import Session, col, select

from foldwise.errors import NotFound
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


def remove_all(session: Session, owner: str, prefix: str = "") -> None:
    """Delete every file of one owner, or those whose names begin with `prefix`."""
    session.execute(delete(Chunk).filter_by(owner=owner).where(col(Chunk.name).startswith(prefix)))


def size(session: Session, owner: str, name: str) -> int | None:
    """A file's length in bytes, or None if there is none."""
    query = select(func.sum(func.length(Chunk.data))).where(
        Chunk.owner == owner, Chunk.name == name
    )
    return session.exec(query).one()


class StoredFile(io.RawIOBase):
    """A stored file of `length` bytes, of which only the chunks that are read are fetched."""

    def __init__(
        self,
        begin: Callable[[], AbstractContextManager[Session]],
        owner: str,
        name: str,
        length: int,
    ) -> None:
        self._begin, self._length = begin, length
        self._query = select(Chunk.data).filter_by(owner=owner, name=name)
        self._at, self._held = 0, (-1, b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._length)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        view, filled = memoryview(buffer), 0
        while filled < len(view) and self._at < self._length:
            position, start = divmod(self._at, CHUNK_BYTES)
            piece = memoryview(self._chunk(position))[start : start + len(view) - filled]
            view[filled : filled + len(piece)] = piece
            filled, self._at = filled + len(piece), self._at + len(piece)
        return filled

    def _chunk(self, position: int) -> bytes:
        if self._held[0] != position:
            with self._begin() as session:
                data = session.exec(self._query.filter_by(position=position)).first()
            if not data:
                raise NotFound("The file was deleted while it was being read.")
            self._held = position, data
        return self._held[1]

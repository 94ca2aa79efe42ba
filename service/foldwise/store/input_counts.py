"""Counts of each model's recent inputs, to which every server adds.

They are small files of the model, so they are deleted and copied with it.
"""

from collections.abc import Callable, Sequence

from sqlmodel import Session, col, select

from foldwise.store import files
from foldwise.store.database import Database
from foldwise.store.tables import Chunk, ModelRow


def read(db: Database, model_id: str, names: Sequence[str]) -> list[bytes]:
    """Each of these files, or no bytes where there is none."""
    with db.read() as session:
        return _read(session, model_id, names)


def update(
    db: Database, model_id: str, names: Sequence[str], change: Callable[..., Sequence[bytes]]
) -> None:
    """Replace these files with what `change` makes of them, unless the model has been deleted."""
    with db.write() as session:
        if session.exec(select(ModelRow.id).filter_by(id=model_id)).first():
            for name, data in zip(names, change(*_read(session, model_id, names)), strict=True):
                files.put(session, model_id, name, data)


def _read(session: Session, model_id: str, names: Sequence[str]) -> list[bytes]:
    found = dict.fromkeys(names, b"")
    query = select(Chunk.name, Chunk.data).where(
        Chunk.owner == model_id, col(Chunk.name).in_(names)
    )
    for name, data in session.exec(query.order_by(col(Chunk.position))):
        found[name] += data
    return list(found.values())

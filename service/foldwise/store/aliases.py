"""Stable names for models, with their history."""

from sqlmodel import Session, col, func, select

from foldwise.errors import Conflict
from foldwise.schemas.common import Page
from foldwise.schemas.models import Alias, AliasChange
from foldwise.store import revision
from foldwise.store.database import Database
from foldwise.store.queries import require
from foldwise.store.tables import AliasChangeRow, AliasRow, ModelRow, now


def put(db: Database, name: str, model_id: str) -> Alias:
    """Make an alias, or switch it. Naming the same model again changes nothing."""
    with db.write() as session:
        require(session, ModelRow, model_id, "model")
        row = session.get(AliasRow, name)
        if row is None or row.model_id != model_id:
            _switch(session, name, model_id)
        return _alias(session, name)


def get(db: Database, name: str) -> Alias:
    with db.read() as session:
        return _alias(session, name)


def previous(db: Database, name: str) -> str:
    """The model that an alias named before its present one."""
    history = get(db, name).history
    if len(history) < 2:
        raise Conflict(f"The alias {name!r} has never named another model. Switch it with PUT.")
    earlier = history[1].model_id
    with db.read() as session:
        if session.get(ModelRow, earlier) is None:
            raise Conflict(f"The earlier model, {earlier}, was deleted. Name another with PUT.")
    return earlier


def page(db: Database, limit: int, offset: int) -> Page[Alias]:
    with db.read() as session:
        total = session.exec(select(func.count()).select_from(AliasRow)).one()
        names = select(AliasRow.name).order_by(AliasRow.name).limit(limit).offset(offset)
        items = [_alias(session, name) for name in session.exec(names).all()]
        return Page(items=items, total=total)


def delete(db: Database, name: str) -> None:
    """Delete an alias and its history. Its model stays."""
    with db.write() as session:
        session.delete(require(session, AliasRow, name, "alias"))
        revision.bump(session)


def _switch(session: Session, name: str, model_id: str) -> None:
    session.merge(AliasRow(name=name, model_id=model_id))
    session.flush()
    changes = select(func.count()).select_from(AliasChangeRow).filter_by(name=name)
    position = session.exec(changes).one()
    session.add(AliasChangeRow(name=name, position=position, model_id=model_id, changed_at=now()))
    revision.bump(session)


def _alias(session: Session, name: str) -> Alias:
    row = require(session, AliasRow, name, "alias")
    query = select(AliasChangeRow).filter_by(name=name)
    changes = session.exec(query.order_by(col(AliasChangeRow.position).desc()))
    history = [AliasChange(model_id=c.model_id, changed_at=c.changed_at) for c in changes]
    return Alias(name=name, model_id=row.model_id, history=history)

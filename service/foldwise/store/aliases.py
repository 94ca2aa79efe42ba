"""Stable names for models, with their history."""

from itertools import pairwise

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


def targets(db: Database) -> dict[str, str]:
    """The id of the model that each alias names."""
    with db.read() as session:
        return {row.name: row.model_id for row in session.exec(select(AliasRow))}


def rollback_target(db: Database, name: str, from_model: str | None) -> str:
    """The model that `roll_back` would leave the alias naming."""
    with db.read() as session:
        return _earlier(session, _alias(session, name), from_model)


def roll_back(db: Database, name: str, from_model: str | None) -> Alias:
    """Switch to the latest earlier model that no rollback has left. A retry changes nothing."""
    with db.write() as session:
        alias = _alias(session, name)
        if (earlier := _earlier(session, alias, from_model)) != alias.model_id:
            _switch(session, name, earlier, is_rollback=True)
        return _alias(session, name)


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


def _earlier(session: Session, alias: Alias, from_model: str | None) -> str:
    """Where a rollback leads: to the present model, if it has been done already."""
    left: set[str] = set()  # by a rollback, and not chosen again since
    for before, change in pairwise(reversed(alias.history)):
        left = left | {before.model_id} if change.is_rollback else left - {change.model_id}
    if from_model in left or (from_model is None and alias.history[0].is_rollback):
        return alias.model_id
    if from_model not in (None, alias.model_id):
        raise Conflict(
            f"The alias {alias.name!r} names {alias.model_id} now, so nothing was rolled back. "
            "Give that id as from_model to leave it."
        )
    named = (change.model_id for change in alias.history)
    earlier = next((each for each in named if each != alias.model_id and each not in left), None)
    if earlier is None:
        but = ", but for those that it was rolled back from" if left else ""
        raise Conflict(
            f"The alias {alias.name!r} has never named another model{but}. Switch it with PUT."
        )
    if session.get(ModelRow, earlier) is None:
        raise Conflict(f"The earlier model, {earlier}, was deleted. Name another with PUT.")
    return earlier


def _switch(session: Session, name: str, model_id: str, is_rollback: bool = False) -> None:
    session.merge(AliasRow(name=name, model_id=model_id))
    session.flush()
    changes = select(func.count()).select_from(AliasChangeRow).filter_by(name=name)
    position = session.exec(changes).one()
    session.add(
        AliasChangeRow(
            name=name,
            position=position,
            model_id=model_id,
            changed_at=now(),
            is_rollback=is_rollback,
        )
    )
    revision.bump(session)


def _alias(session: Session, name: str) -> Alias:
    row = require(session, AliasRow, name, "alias")
    query = select(AliasChangeRow).filter_by(name=name)
    changes = session.exec(query.order_by(col(AliasChangeRow.position).desc()))
    history = [AliasChange.model_validate(change, from_attributes=True) for change in changes]
    return Alias(name=name, model_id=row.model_id, history=history)

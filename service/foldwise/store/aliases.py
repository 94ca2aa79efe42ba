"""Stable names for models, with their history."""

from collections.abc import Callable
from itertools import pairwise

from sqlmodel import Session, col, func, select

from foldwise.errors import Conflict, PreconditionFailed
from foldwise.schemas.common import Page
from foldwise.schemas.models import Alias, AliasChange, Model
from foldwise.store import revision
from foldwise.store.database import Database
from foldwise.store.queries import require
from foldwise.store.tables import AliasChangeRow, AliasRow, ModelRow, now


def put(
    db: Database,
    name: str,
    model_id: str,
    if_match: str | None = None,
    check: Callable[[Model, Model], None] | None = None,
) -> Alias:
    """Make an alias, or switch it. Naming the same model again changes nothing.

    `check` gets the old model and the new one, and raises to refuse the switch.
    """
    with db.write() as session:
        new = require(session, ModelRow, model_id, "model")
        row = session.get(AliasRow, name)
        _check_match(name, row.model_id if row else None, if_match)
        if row is None or row.model_id != model_id:
            if row and check:
                old = require(session, ModelRow, row.model_id, "model")
                check(*(Model.model_validate_json(each.document) for each in (old, new)))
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


def rolling_back_to(session: Session, model_id: str) -> str | None:
    """An alias whose next rollback would go to this model."""
    names = session.exec(select(AliasChangeRow.name).filter_by(model_id=model_id).distinct()).all()
    return next((name for name in names if _previous(_alias(session, name)) == model_id), None)


def roll_back(
    db: Database, name: str, from_model: str | None, if_match: str | None = None
) -> Alias:
    """Switch to the latest earlier model that no rollback has left. A retry changes nothing."""
    with db.write() as session:
        alias = _alias(session, name)
        _check_match(name, alias.model_id, if_match)
        if (earlier := _earlier(session, alias, from_model)) != alias.model_id:
            _switch(session, name, earlier, is_rollback=True)
        return _alias(session, name)


def page(db: Database, limit: int, offset: int) -> Page[Alias]:
    with db.read() as session:
        total = session.exec(select(func.count()).select_from(AliasRow)).one()
        names = select(AliasRow.name).order_by(AliasRow.name).limit(limit).offset(offset)
        items = [_alias(session, name) for name in session.exec(names).all()]
        return Page(items=items, total=total)


def delete(db: Database, name: str, if_match: str | None = None) -> None:
    """Delete an alias and its history. Its model stays."""
    with db.write() as session:
        row = require(session, AliasRow, name, "alias")
        _check_match(name, row.model_id, if_match)
        session.delete(row)
        revision.bump(session)


def _check_match(name: str, model_id: str | None, if_match: str | None) -> None:
    """An alias's ETag is its model's id. A proxy that compresses replies marks it as weak."""
    if if_match is None:
        return
    tags = {tag.strip().removeprefix("W/").strip('"') for tag in if_match.split(",")}
    if model_id is None or not tags & {"*", model_id}:
        state = f"names {model_id} now" if model_id else "does not exist"
        raise PreconditionFailed(
            f"The alias {name!r} {state}, so If-Match failed and nothing was changed. Read it "
            "again, and send its ETag."
        )


def _left(alias: Alias) -> set[str]:
    """The models that a rollback left, and that have not been chosen again since."""
    left: set[str] = set()
    for before, change in pairwise(reversed(alias.history)):
        left = left | {before.model_id} if change.is_rollback else left - {change.model_id}
    return left


def _previous(alias: Alias) -> str | None:
    passed = {alias.model_id, *_left(alias)}
    return next((each.model_id for each in alias.history if each.model_id not in passed), None)


def _earlier(session: Session, alias: Alias, from_model: str | None) -> str:
    """Where a rollback leads: to the present model, if it has been done already."""
    left = _left(alias)
    if from_model in left or (from_model is None and alias.history[0].is_rollback):
        return alias.model_id
    if from_model not in (None, alias.model_id):
        raise Conflict(
            f"The alias {alias.name!r} names {alias.model_id} now, so nothing was rolled back. "
            "Give that id as from_model to leave it."
        )
    if (earlier := _previous(alias)) is None:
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

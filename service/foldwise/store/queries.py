"""Queries that every kind of stored object needs."""

from collections.abc import Sequence
from typing import Any, TypeVar

from sqlmodel import Session, SQLModel, func, select

from foldwise.errors import NotFound
from foldwise.schemas.names import ListFilters
from foldwise.store.database import Database

Row = TypeVar("Row", bound=SQLModel)


def require(session: Session, table: type[Row], key: str, noun: str) -> Row:
    """The row with this primary key."""
    # PostgreSQL refuses to even look for text that holds a NUL.
    row = session.get(table, key) if key.isprintable() else None
    if row is None:
        raise missing(noun, key)
    return row


def missing(noun: str, key: str) -> NotFound:
    """The error for an id or name that names nothing."""
    return NotFound(f"There is no {noun} {key[:100]!r}. It may have been deleted, or mistyped.")


def matching(db: Database, table: Any, filters: ListFilters | None) -> list[Any]:
    """The conditions that these filters put on the specs of jobs or of models."""
    if filters is None:
        return []
    document = db.as_json(table.document)
    equal = {"name": filters.name, "target": filters.target}
    where = [document["spec", k].as_string() == v for k, v in equal.items() if v is not None]
    for key, colon, value in (tag.partition(":") for tag in filters.tag):
        found = document["spec", "tags"][key].as_string()
        where.append(found == value if colon else found.is_not(None))
    return where


def newest(
    session: Session,
    table: Any,
    limit: int,
    offset: int,
    *first: Any,
    where: Sequence[Any] = (),
    **equal: object,
) -> tuple[Sequence[Any], int]:
    """A page of rows, and how many there are. A filter of None is no filter.

    They are in the order of `first`, and then newest first.
    """
    where = [*where, *(getattr(table, k) == v for k, v in equal.items() if v is not None)]
    total = session.exec(select(func.count()).select_from(table).where(*where)).one()
    query = select(table).where(*where).order_by(*first, table.created_at.desc(), table.id)
    return session.exec(query.limit(limit).offset(offset)).all(), total

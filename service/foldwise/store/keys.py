"""API keys, kept only as hashes."""

import hashlib
from secrets import token_urlsafe

from sqlmodel import col, select

from foldwise.errors import NotFound
from foldwise.schemas.keys import Key, Role
from foldwise.store import revision
from foldwise.store.database import Database
from foldwise.store.tables import KeyRow, new_id, now


def digest(secret: bytes) -> str:
    """A key is 256 random bits, so a quick hash is as safe as a slow one."""
    return hashlib.sha256(secret).hexdigest()


def create(db: Database, name: str, role: Role) -> tuple[Key, str]:
    """A new key, and its secret, which cannot be had again."""
    key = Key(id=new_id("key"), name=name, role=role, created_at=now())
    secret = f"fw_{token_urlsafe(32)}"
    with db.write() as session:
        session.add(KeyRow(**key.model_dump(), digest=digest(secret.encode())))
        revision.bump(session)
    return key, secret


def by_digest(db: Database) -> dict[str, Key]:
    """Every key, oldest first."""
    with db.read() as session:
        rows = session.exec(select(KeyRow).order_by(col(KeyRow.created_at)))
        return {row.digest: Key.model_validate(row, from_attributes=True) for row in rows}


def revoke(db: Database, key_id: str) -> None:
    with db.write() as session:
        row = session.get(KeyRow, key_id)
        if row is None:
            raise NotFound(f"There is no key {key_id!r}. `foldwise keys list` shows their ids.")
        session.delete(row)
        revision.bump(session)

"""`foldwise keys`. A running server follows the changes."""

from argparse import Namespace
from contextlib import closing

from foldwise.cli import terminal
from foldwise.cli.database import existing, read_settings
from foldwise.errors import Invalid
from foldwise.schemas.common import Page
from foldwise.schemas.keys import Key
from foldwise.store import keys
from foldwise.store.migrate import open_database


def create(args: Namespace) -> None:
    if not args.name.strip() or not args.name.isprintable():
        raise Invalid("A key's name is a few printable words, such as `billing app`.", "name")
    with closing(open_database(read_settings(args).db)) as db:
        key, secret = keys.create(db, args.name, args.role)
    if args.json:
        terminal.as_json(key.model_dump() | {"secret": secret})
        return
    terminal.remark(f"Made the {key.role} key {key.id} in {db}. It is shown only now:")
    terminal.line(secret)


def index(args: Namespace) -> None:
    with closing(open_database(existing(read_settings(args).db))) as db:
        found = list(keys.by_digest(db).values())
    page = Page[Key](items=found, total=len(found))
    rows = [(key.id, key.role, key.created_at, key.name) for key in found]
    terminal.listing(page, args.json, "keys", ("id", "role", "created", "name"), rows)


def revoke(args: Namespace) -> None:
    with closing(open_database(existing(read_settings(args).db))) as db:
        keys.revoke(db, args.id)
    terminal.remark(f"Revoked {args.id}.")

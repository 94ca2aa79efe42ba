"""`foldwise aliases`: list, show, set, roll back and delete aliases."""

from argparse import Namespace

from foldwise.cli import terminal
from foldwise.cli.connect import connect
from foldwise.schemas.models import Alias


def index(args: Namespace) -> None:
    with connect(args) as client:
        page = client.aliases(args.limit, args.offset)
    rows = [(alias.name, alias.model_id, alias.history[0].changed_at) for alias in page.items]
    terminal.listing(page, args.json, "aliases", ("name", "model", "since"), rows)


def show(args: Namespace) -> None:
    with connect(args) as client:
        alias = client.alias(args.name)
    if args.json:
        terminal.as_json(alias)
        return
    terminal.table(("model", "since"), [(c.model_id, c.changed_at) for c in alias.history], 0)


def point(args: Namespace) -> None:
    with connect(args) as client:
        alias = client.set_alias(args.name, args.model, force=args.force, if_match=args.if_match)
    _switched(alias, args)


def rollback(args: Namespace) -> None:
    with connect(args) as client:
        _switched(client.rollback_alias(args.name, args.from_model), args)


def delete(args: Namespace) -> None:
    with connect(args) as client:
        client.delete_alias(args.name)
    terminal.remark(f"Deleted {args.name}.")


def _switched(alias: Alias, args: Namespace) -> None:
    if args.json:
        terminal.as_json(alias)
        return
    before = f" (before: {alias.history[1].model_id})" if alias.history[1:] else ""
    terminal.line(f"{alias.name} names {alias.model_id}{before}")

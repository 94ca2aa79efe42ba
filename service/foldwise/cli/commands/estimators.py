"""`foldwise estimators`: list the catalogue, or describe one estimator."""

from argparse import Namespace

from foldwise.cli import terminal
from foldwise.cli.connect import connect
from foldwise.cli.text import settings_text, shown
from foldwise.schemas.estimators import Estimator


def describe(args: Namespace) -> None:
    with connect(args, "pretend") as client:
        found = client.estimator(args.name) if args.name else client.estimators()
    if args.json:
        terminal.as_json(found)
    elif isinstance(found, Estimator):
        _one(found)
    else:
        terminal.table(
            ("name", "kind", "summary"), [(e.name, e.kind, e.summary) for e in found.items]
        )


def _one(estimator: Estimator) -> None:
    terminal.line(f"{estimator.name}: {estimator.summary}", "bold")
    terminal.line()
    rows = [(each.name, shown(each.default), each.allowed) for each in estimator.parameters]
    terminal.table(("parameter", "default", "takes"), rows)
    if estimator.suggested_grid:
        terminal.line()
        terminal.fields({"--grid auto": settings_text(estimator.suggested_grid)})

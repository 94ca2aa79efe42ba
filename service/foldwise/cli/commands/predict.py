"""`foldwise predict` and `foldwise score`."""

import sys
from argparse import Namespace

from foldwise.cli import outcome, terminal
from foldwise.cli.connect import connect, data_of, read_options
from foldwise.cli.text import counted, shown
from foldwise.diagnostics.formatting import metric_name, sign
from foldwise.schemas.predict import Predictions, Score

_WIDEST_MATRIX = 12


def predict(args: Namespace) -> None:
    question = args.model, data_of(args), args.probabilities, read_options(args)
    with connect(args) as client:
        if args.json:
            terminal.as_json(client.predict(*question).model_dump(exclude_none=True))
            return
        if sys.stdout.isatty():
            _predictions(client.predict(*question))
            return
        reply = client.predict_csv(*question)
    terminal.warn(reply.warnings)
    terminal.document(reply.content)


def score(args: Namespace) -> None:
    with connect(args) as client:
        reply = client.score(args.model, data_of(args), args.scoring, read_options(args))
    if args.json:
        terminal.as_json(reply)
        return
    terminal.warn(reply.warnings)
    terminal.line(f"{reply.model_id} on {counted(reply.rows, 'row')}", "bold")
    terminal.line()
    rows = [
        (metric_name(name), outcome.score(name, value), "lower" if sign(name) < 0 else "higher")
        for name, value in reply.scores.items()
    ]
    terminal.table(("metric", "score", "better"), rows, 0)
    _classes(reply)


def _predictions(reply: Predictions) -> None:
    terminal.warn(reply.warnings)
    header = ["row", "prediction", *(f"P({shown(label)})" for label in reply.classes or ())]
    shares = reply.probabilities or [[]] * len(reply.predictions)
    rows = [
        (at, label, *map(_share, own))
        for at, (label, own) in enumerate(zip(reply.predictions, shares, strict=True), 1)
    ]
    terminal.table(header, rows)


def _classes(reply: Score) -> None:
    if reply.per_class:
        terminal.line()
        rows = [
            (each.label, *map(_share, (each.precision, each.recall, each.f1)), f"{each.support:,}")
            for each in reply.per_class
        ]
        terminal.table(("class", "precision", "recall", "f1", "rows"), rows)
    if (matrix := reply.confusion_matrix) and len(matrix.labels) <= _WIDEST_MATRIX:
        terminal.line()
        counts = [(label, *row) for label, row in zip(matrix.labels, matrix.counts, strict=True)]
        terminal.table(("actual \\ predicted", *map(shown, matrix.labels)), counts)


def _share(value: float | None) -> str | None:
    return None if value is None else f"{value:.3f}"

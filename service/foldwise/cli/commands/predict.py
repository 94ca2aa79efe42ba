"""`foldwise predict` and `foldwise score`."""

import csv
import io
import re
import sys
from argparse import Namespace
from typing import Any

from foldwise.cli import outcome, terminal
from foldwise.cli.connect import connect, data_of, read_options
from foldwise.cli.text import counted, shown
from foldwise.client.frames import predictions_frame
from foldwise.diagnostics.formatting import metric_name, sign
from foldwise.errors import Invalid
from foldwise.reports.formulas import escape_formula
from foldwise.schemas.models import Model
from foldwise.schemas.predict import Predictions, Score

_WIDEST_MATRIX = 12


def predict(args: Namespace) -> None:
    if args.submission and (args.json or args.explain or args.interval):
        raise Invalid(
            "--submission is a CSV of one answer. Leave --json, --explain or --interval out."
        )
    question = args.model, data_of(args), args.probabilities, read_options(args)
    options = {"keep": args.keep, "explain": args.explain, "interval": args.interval}
    with connect(args) as client:
        if args.json:
            reply = client.predict(*question, **options)
            terminal.as_json(reply.model_dump(exclude_none=True, by_alias=True))
            return
        if sys.stdout.isatty() and not args.submission:
            _predictions(client.predict(*question, **options))
            return
        content, warnings = client.predict_csv(*question, **options)
        if args.submission:
            content = _submission(content, client.model(args.model), args.probabilities)
    terminal.warn(warnings)
    terminal.document(content)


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
    frame = predictions_frame(reply, None).astype(object)
    rows = [
        (at, *(_cell(name, value) for name, value in zip(frame, row, strict=True)))
        for at, row in enumerate(frame.where(frame.notna(), None).itertuples(index=False), 1)
    ]
    terminal.table(["row", *(re.sub("^probability_(.*)", r"P(\1)", name) for name in frame)], rows)


def _cell(name: str, value: Any) -> Any:
    if isinstance(value, float) and name.startswith(("interval_", "explanation_", "contribution_")):
        return f"{value:.4g}"
    return _share(value) if name.startswith("probability_") else value


def _submission(content: bytes, model: Model, probabilities: bool) -> bytes:
    """The kept columns, and then the prediction or else the probabilities.

    The prediction, or the positive class's probability, takes the target's name.
    """
    csv.field_size_limit(sys.maxsize)
    rows = csv.reader(io.StringIO(content.decode(), newline=""))
    header = next(rows)
    classes = (model.classes or []) if probabilities else []
    kept = len(header) - len(classes) - 1
    answers = {model.target.name: kept}
    if len(classes) == 2:
        positive = int(classes[0] != model.spec.positive_label)
        answers = {model.target.name: kept + 1 + positive}
        terminal.remark(f"{model.target.name} is the probability of {shown(classes[positive])}.")
    elif classes:
        answers = {shown(label): at for at, label in enumerate(classes, kept + 1)}
    writer = csv.writer(text := io.StringIO())
    writer.writerow([*header[:kept], *map(escape_formula, answers)])
    writer.writerows([*row[:kept], *(row[at] for at in answers.values())] for row in rows)
    return text.getvalue().encode()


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

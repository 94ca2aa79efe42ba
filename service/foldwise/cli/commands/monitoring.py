"""`foldwise models retrain`, `compare` and `drift`."""

from argparse import Namespace

from foldwise.cli import terminal
from foldwise.cli.connect import connect, data_of, read_options
from foldwise.cli.outcome import interval_text, report, score
from foldwise.cli.text import counted, shown
from foldwise.diagnostics.formatting import metric_name


def retrain(args: Namespace) -> None:
    with connect(args) as client:
        job = client.retrain(
            args.model,
            data_of(args),
            search=not args.no_search,
            read=read_options(args),
            progress=not args.json,
            idempotency_key=args.idempotency_key,
        )
        report(client, job, args)


def compare(args: Namespace) -> None:
    with connect(args) as client:
        found = client.compare(
            args.model, args.other, data_of(args), args.scoring, read_options(args)
        )
    if args.json:
        terminal.as_json(found)
        return
    terminal.warn(found.warnings)
    scores = [score(found.metric, each) for each in found.scores]
    terminal.table(("model", metric_name(found.metric)), zip(found.model_ids, scores, strict=True))
    difference = score(found.metric, found.difference)
    if found.interval:
        difference = f"{difference} ({interval_text(found.metric, found.interval)})"
    better = found.better or f"neither, as far as {counted(found.rows, 'row')} can tell"
    terminal.line()
    terminal.fields({"Difference": difference, "Better": better})


def drift(args: Namespace) -> None:
    with connect(args) as client:
        found = client.drift(args.model, data_of(args), read_options(args), args.hours)
    if args.json:
        terminal.as_json(found)
        return
    terminal.warn(found.warnings)
    since = f" since {shown(found.since)}" if found.since else ""
    verdict = "Drift" if found.drifted else "No drift"
    terminal.line(f"{verdict} in {counted(found.rows, 'row')}{since}", "bold")
    terminal.line()
    rows = [
        (each.name, *(f"{x:.3f}" for x in (each.distance, each.missing, each.unseen)), each.change)
        for each in (*found.columns, found.prediction)
    ]
    terminal.table(("column", "distance", "missing", "unseen", "change"), rows)

"""`foldwise jobs`: list, follow, look into, refit, cancel and delete jobs."""

from argparse import Namespace
from typing import Any

from foldwise.cli import terminal
from foldwise.cli.connect import connect, filters_of, new_file
from foldwise.cli.outcome import report, report_end, score
from foldwise.client.progress import share_done
from foldwise.diagnostics.formatting import metric_name
from foldwise.errors import Invalid
from foldwise.schemas.jobs import Job
from foldwise.schemas.thresholds import Threshold

_THRESHOLDS_SHOWN = 10
_HEADER = ("id", "status", "created", "target", "estimator", "metric", "cv", "hold-out", "name")


def index(args: Namespace) -> None:
    with connect(args) as client:
        page = client.jobs(args.limit, args.offset, args.dataset, args.status, **filters_of(args))
    terminal.listing(page, args.json, "jobs", _HEADER, map(_row, page.items))


def show(args: Namespace) -> None:
    with connect(args) as client:
        report(client, client.job(args.id), args)


def wait(args: Namespace) -> None:
    with connect(args) as client:
        report_end(client, client.wait(args.id, not args.json, args.timeout), args)


def results(args: Namespace) -> None:
    with connect(args) as client:
        if args.json:
            terminal.as_json(client.candidates(args.id))
            return
        terminal.document(client.results_csv(args.id))


def predictions(args: Namespace) -> None:
    with connect(args) as client:
        if args.json:
            frame = client.out_of_fold(args.id, args.probabilities)
            terminal.as_json({"items": frame.to_dict("records"), "total": len(frame)})
            return
        terminal.document(client.out_of_fold_csv(args.id, args.probabilities))


def importances(args: Namespace) -> None:
    with connect(args) as client:
        found = client.importances(args.id)
    if args.json:
        terminal.as_json(found)
        return
    terminal.warn(found.warnings)
    for header, items in (
        (("parameter", "share of the variance"), found.parameters),
        (("column", "score lost when shuffled"), found.columns),
    ):
        if items:
            terminal.table(header, [(each.name, f"{each.importance:.4g}") for each in items])
            terminal.line()


def plots(args: Namespace) -> None:
    with connect(args) as client:
        page = client.plots(args.id)
    rows = [(each.name, each.title) for each in page.items]
    terminal.listing(page, args.json, "plots", ("name", "title"), rows)


def plot(args: Namespace) -> None:
    path = new_file(args.file)
    if (suffix := path.suffix.lower()) not in (".svg", ".png"):
        raise Invalid(f"End the file's name with .svg or .png, as in {path.stem}.png.")
    with connect(args) as client:
        path.write_bytes(client.plot(args.id, args.name, "png" if suffix == ".png" else "svg"))
    terminal.remark(f"Saved {path}.")


def thresholds(args: Namespace) -> None:
    with connect(args) as client:
        found = client.thresholds(args.id, args.false_positive, args.false_negative, args.scoring)
    if args.json:
        terminal.as_json(found)
        return
    best, every = found.best, max(1, len(found.items) // _THRESHOLDS_SHOWN)
    listed: list[tuple[Threshold | None, str]] = [(each, "") for each in found.items[::every]]
    listed += [(best, f"best by {found.scoring}"), (best.holdout, "the same on the hold-out")]
    names = list(_figures(best, found.scoring))
    rows = [[*map(_figures(each, found.scoring).get, names), note] for each, note in listed if each]
    terminal.table([*names, ""], rows, len(listed) - 2)
    terminal.remark(f"Use it with `foldwise jobs refit {args.id} --threshold {best.threshold}`.")


def refit(args: Namespace) -> None:
    with connect(args) as client:
        job = client.refit(
            args.id,
            args.candidate,
            threshold=args.threshold,
            progress=not args.json,
            idempotency_key=args.idempotency_key,
        )
        report(client, job, args)


def script(args: Namespace) -> None:
    with connect(args) as client:
        terminal.script(client.script(args.id), args.json)


def cancel(args: Namespace) -> None:
    with connect(args) as client:
        job = client.cancel(args.id)
    if args.json:
        terminal.as_json(job)
    elif job.status == "cancelled":
        terminal.remark(f"Cancelled {job.id}.")
    else:
        terminal.remark(f"{job.id} had already {job.status}.")


def delete(args: Namespace) -> None:
    with connect(args) as client:
        client.delete_job(args.id)
    terminal.remark(f"Deleted {args.id}.")


def _figures(threshold: Threshold, metric: str) -> dict[str, str | None]:
    """Those that it has. The score goes under its metric's name, unless that is a figure too."""
    known = threshold.model_dump(exclude={"score", "holdout"}, exclude_none=True)
    figures: dict[str, str | None] = {name: f"{value:.4g}" for name, value in known.items()}
    figures.setdefault(metric_name(metric), score(metric, threshold.score))
    return figures


def _row(job: Job) -> tuple[Any, ...]:
    spec, metric, status = job.spec, job.spec.metrics[0], str(job.status)
    if status == "running":
        status += f" {share_done(job):.0%}"
    scores = score(metric, job.best_score), score(metric, job.holdout_score)
    facts = job.id, status, job.created_at, spec.target, spec.estimator, metric_name(metric)
    return *facts, *scores, job.name

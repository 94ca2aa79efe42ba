"""`foldwise jobs`: list, show, wait for, export, cancel and delete jobs."""

from argparse import Namespace
from typing import Any

from foldwise.cli import terminal
from foldwise.cli.connect import connect
from foldwise.cli.outcome import report, report_end, score
from foldwise.diagnostics.formatting import metric_name
from foldwise.schemas.jobs import Job

_HEADER = ("id", "status", "created", "target", "estimator", "metric", "cv", "hold-out")


def index(args: Namespace) -> None:
    with connect(args) as client:
        page = client.jobs(args.limit, args.offset, dataset=args.dataset, status=args.status)
    if args.json:
        terminal.as_json(page)
        return
    terminal.listing(page, "jobs", _HEADER, map(_row, page.items))


def show(args: Namespace) -> None:
    with connect(args) as client:
        report(client, client.job(args.id), args)


def wait(args: Namespace) -> None:
    with connect(args) as client:
        report_end(client, client.wait(args.id, progress=not args.json), args)


def results(args: Namespace) -> None:
    with connect(args) as client:
        if args.json:
            terminal.as_json(client.candidates(args.id))
            return
        terminal.document(client.results_csv(args.id))


def script(args: Namespace) -> None:
    with connect(args) as client:
        text = client.script(args.id)
    if args.json:
        terminal.as_json({"script": text})
        return
    terminal.document(text.encode())


def cancel(args: Namespace) -> None:
    with connect(args) as client:
        job = client.cancel(args.id)
    if args.json:
        terminal.as_json(job)
        return
    if job.status == "cancelled":
        terminal.remark(f"Cancelled {job.id}.")
    else:
        terminal.remark(f"{job.id} had already {job.status}.")


def delete(args: Namespace) -> None:
    with connect(args) as client:
        client.delete_job(args.id)
    terminal.remark(f"Deleted {args.id}.")


def _row(job: Job) -> tuple[Any, ...]:
    spec, metric, status = job.spec, job.spec.metrics[0], str(job.status)
    if status == "running":
        status += f" {100 * job.progress.done // max(1, job.progress.total)}%"
    scores = score(metric, job.best_score), score(metric, job.holdout_score)
    return (
        job.id,
        status,
        job.created_at,
        spec.target,
        spec.estimator,
        metric_name(metric),
        *scores,
    )

"""A job's progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from foldwise.schemas.jobs import Job


@contextmanager
def progress_bar(wanted: bool) -> Iterator[Callable[[Job], None]]:
    """A function that shows a job's state, if a terminal or a notebook is there to see it."""
    if not (wanted and (sys.stderr.isatty() or "ipykernel" in sys.modules)):
        yield lambda job: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

    columns = SpinnerColumn(), BarColumn(30), TextColumn("{task.description}", markup=False)
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("starting", total=None)

        def show(job: Job) -> None:
            bar.update(task, completed=share_done(job), total=1, description=_state(job))

        yield show


def share_done(job: Job) -> float:
    """Of the cells and the refit or, where the job adds candidates as it goes, of its time."""
    progress, budget = job.progress, job.spec.time_limit
    if not (job.spec.is_automatic and budget):
        return progress.done / (progress.total + 1)
    return 0 if progress.eta_seconds is None else max(0, 1 - progress.eta_seconds / budget)


def _state(job: Job) -> str:
    progress = job.progress
    if job.status != "running":
        trouble = [each.message for each in job.warnings if each.code == "waiting_for_workers"]
        return ": ".join([job.status, *trouble])
    parts = [f"{progress.done:,}{'' if job.spec.is_automatic else f'/{progress.total:,}'} cells"]
    if leader := job.leader:
        parts.append(f"best {leader.score:.4g}{' so far' if leader.provisional else ''}")
    if progress.done >= progress.total and not job.spec.is_automatic:
        parts.append("fitting the winner")
    elif progress.eta_seconds is not None:
        parts.append(f"{timedelta(seconds=round(progress.eta_seconds))} left")
    return ", ".join(parts)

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
            done, total = job.progress.done, job.progress.total
            bar.update(task, completed=done, total=total + 1, description=_state(job))  # + refit

        yield show


def _state(job: Job) -> str:
    progress = job.progress
    if job.status != "running":
        trouble = [each.message for each in job.warnings if each.code == "waiting_for_workers"]
        return ": ".join([job.status, *trouble])
    counts = f"{progress.done:,}/{progress.total:,} cells"
    if progress.done >= progress.total:
        return f"{counts}, fitting the winner"
    if progress.eta_seconds is None:
        return counts
    return f"{counts}, {timedelta(seconds=round(progress.eta_seconds))} left"

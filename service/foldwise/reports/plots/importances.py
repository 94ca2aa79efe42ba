"""Plots of which parameters and columns mattered."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from foldwise.diagnostics import importance
from foldwise.reports.plots import canvas
from foldwise.reports.plots.job_data import JobData
from foldwise.reports.plots.registry import plot, when
from foldwise.schemas.results import Importance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TOP = 20


@plot("Which parameters mattered", when(lambda job_data: len(job_data.factors) > 1))
def parameter_importance(figure: "Figure", job_data: JobData) -> None:
    """Each parameter's own effect."""
    shares = importance.parameter_importance(job_data.trials)
    _bars(figure, shares, f"share of the variance in {job_data.metric_name}")


@plot(
    "Which columns mattered",
    when(
        lambda job_data: job_data.job.status == "succeeded" and not importance.caveats(job_data.job)
    ),
    needs="importances",
)
def column_importance(figure: "Figure", job_data: JobData) -> None:
    """Permutation importance."""
    assert job_data.importances is not None
    change = "fall" if job_data.sign > 0 else "rise"
    _bars(
        figure, job_data.importances, f"{change} in hold-out {job_data.metric_name} when shuffled"
    )


def _bars(figure: "Figure", items: Sequence[Importance], label: str) -> None:
    axes, top = figure.subplots(), items[:TOP]
    places, spreads = range(len(top)), [item.std or 0 for item in top]
    lengths = [item.importance for item in top]
    axes.barh(places, lengths, xerr=spreads if any(spreads) else None, color=canvas.BLUE)
    axes.set_yticks(places, [canvas.short(item.name, 32) for item in top])
    axes.set_xlabel(label)
    axes.invert_yaxis()
    axes.grid(axis="x")
    if len(items) > TOP:
        axes.set_title(f"The top {TOP} of {len(items):,}", size=10)
    figure.set_size_inches(8, 1.6 + 0.28 * len(top))

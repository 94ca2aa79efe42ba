"""Which parameters and columns mattered."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from foldwise.diagnostics import importance
from foldwise.reports.plots import canvas
from foldwise.reports.plots.registry import plot, when
from foldwise.reports.plots.subject import Subject
from foldwise.schemas.results import Importance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TOP = 20


@plot("Which parameters mattered", when(lambda subject: len(subject.factors) > 1))
def parameter_importance(figure: "Figure", subject: Subject) -> None:
    """Each parameter's own effect."""
    shares = importance.parameter_importance(subject.trials)
    _bars(figure, shares, f"share of the variance in {subject.metric_name}")


@plot(
    "Which columns mattered",
    when(lambda subject: subject.job.status == "succeeded" and not importance.caveats(subject.job)),
    needs="importances",
)
def column_importance(figure: "Figure", subject: Subject) -> None:
    """Permutation importance."""
    assert subject.importances is not None
    change = "fall" if subject.sign > 0 else "rise"
    _bars(figure, subject.importances, f"{change} in hold-out {subject.metric_name} when shuffled")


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

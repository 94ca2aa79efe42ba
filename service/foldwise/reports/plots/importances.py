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
    when(lambda job_data: job_data.succeeded and not importance.caveats(job_data.job)),
    needs="importances",
)
def column_importance(figure: "Figure", job_data: JobData) -> None:
    """Permutation importance."""
    assert job_data.importances is not None
    change = "fall" if job_data.sign > 0 else "rise"
    _bars(
        figure, job_data.importances, f"{change} in hold-out {job_data.metric_name} when shuffled"
    )


@plot(
    "How the answer depends on each column",
    when(lambda job_data: job_data.succeeded),
    needs="dependence",
)
def partial_dependence(figure: "Figure", job_data: JobData) -> None:
    """The columns that mattered most, on one scale."""
    if not (found := job_data.dependence):
        figure.text(0.5, 0.5, "This model has only text columns", ha="center")
        return
    across, down = min(len(found), 3), -(-len(found) // 3)
    figure.set_size_inches(2 + 3 * across, 1 + 3.2 * down)
    panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    for axes, (column, is_category, _, means) in zip(panels, found, strict=False):
        places = range(len(means)) if is_category else means.index
        lines = axes.plot(places, means.to_numpy(), "o" if is_category else "-")
        if is_category:
            canvas.name_ticks(axes.xaxis, means.index.tolist(), room=30)
        elif means.index.dtype.kind == "M":
            axes.tick_params(axis="x", labelrotation=40)
        axes.set_xlabel(canvas.short(column, 32))
        axes.grid()
    for axes in panels[len(found) :]:
        axes.remove()
    figure.supylabel(found[0].output, size=10)
    canvas.legend(figure, handles=lines, labels=[canvas.short(name) for name in means])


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

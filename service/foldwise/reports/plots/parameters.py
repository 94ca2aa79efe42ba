"""Plots of scores against the searched parameters.

Where several candidates share the plotted values, the best of them stands for all.
"""

from collections.abc import Iterator
from itertools import islice, permutations
from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise.diagnostics.factors import Factor, is_logarithmic
from foldwise.reports.plots import canvas
from foldwise.reports.plots.job_data import JobData
from foldwise.reports.plots.registry import plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PAIRS = 3
MAX_LINES = 60
MAX_NAMED_LINES = 10
MAX_SQUARES = 100


def _pairs(job_data: JobData) -> list[tuple[Factor, Factor]]:
    """Among the most important parameters that are ever varied together."""
    return list(islice(filter(job_data.narrowed_to, _by_importance(job_data.factors)), MAX_PAIRS))


def _by_importance(factors: list[Factor]) -> Iterator[tuple[Factor, Factor]]:
    return ((first, second) for at, second in enumerate(factors) for first in factors[:at])


def _lines(job_data: JobData) -> list[tuple[Factor, Factor]]:
    return [
        (x, line)
        for pair in _pairs(job_data)
        for x, line in permutations(pair)
        if len(line.levels) <= MAX_LINES and not line.scattered
    ]


@plot("{metric} by {0}", lambda job_data: [(factor,) for factor in job_data.factors])
def score(figure: "Figure", job_data: JobData, x: Factor) -> None:
    """One parameter, with the spread over splits."""
    axes = figure.subplots()
    everyone = np.arange(len(job_data.compared))
    if not x.alone:
        dots = _places(x)[x.codes], job_data.shown[job_data.compared]
        axes.scatter(*dots, s=12, color=canvas.GREY, alpha=0.5, lw=0, label="each candidate")
    if not x.scattered:
        name = "mean" if x.alone else "best"
        style = {"color": canvas.BLUE, "ls": "-" if x.numbers else "none"}
        _curve(axes, job_data, x, everyone, True, label=f"{name}, ± 1 std over splits", **style)
    _finish(axes, job_data, x)
    canvas.legend(figure)


@plot("{metric} by {0}, for each {1}", _lines)
def lines(figure: "Figure", job_data: JobData, x: Factor, line: Factor) -> None:
    """One parameter, with a line for each value of a second."""
    from matplotlib import colormaps
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

    axes, count = figure.subplots(), len(line.levels)
    named = count <= MAX_NAMED_LINES
    shades = ScalarMappable(Normalize(-0.5, count - 0.5), colormaps["viridis"].resampled(count))
    for level in range(count):
        color = f"C{level}" if named else shades.cmap(level)
        _curve(axes, job_data, x, np.flatnonzero(line.codes == level), count <= 4, color=color)
    if named:
        keys = [drawn for drawn in axes.lines if drawn.get_marker() == "o"]
        labels = [canvas.short(label) for label in line.labels]
        title = canvas.short(line.key)
        axes.legend(keys, labels, title=title, loc="upper left", bbox_to_anchor=(1, 1))
    else:
        bar = figure.colorbar(shades, ax=axes, label=canvas.short(line.key, 50))
        canvas.name_ticks(bar.ax.yaxis, line.labels)
    _finish(axes, job_data, x)


@plot("{metric} by {0} and {1}", _pairs)
def heat_map(figure: "Figure", job_data: JobData, *pair: Factor) -> None:
    """Two parameters. Bright is good, whichever way the metric runs."""
    binned = (f.binned(8 if f.scattered else MAX_SQUARES) for f in pair)
    y, x = sorted(binned, key=lambda factor: len(factor.levels))
    best = np.full((len(y.levels), len(x.levels)), np.nan)
    np.fmax.at(best, (y.codes, x.codes), job_data.means[job_data.compared])
    axes, colors = figure.subplots(), "viridis" if job_data.sign > 0 else "viridis_r"
    image = axes.imshow(job_data.sign * best, cmap=colors, aspect="auto", origin="lower")
    figure.colorbar(image, ax=axes, label=job_data.metric_label)
    if len(x.levels) <= 10:
        middle = (np.nanmin(best) + np.nanmax(best)) / 2
        for row, column in np.argwhere(np.isfinite(best)):
            value = best[row, column]
            style = {"color": "black" if value >= middle else "white", "size": 8}
            axes.text(column, row, f"{job_data.sign * value:.4g}", style, ha="center", va="center")
    if (at := _winner(job_data)) is not None:
        left, low = x.codes[at] - 0.5, y.codes[at] - 0.5
        axes.bar(left, 1, 1, low, align="edge", fill=False, ec=canvas.ORANGE, lw=2.5, clip_on=False)
    for axis, factor in ((axes.xaxis, x), (axes.yaxis, y)):
        canvas.name_ticks(axis, factor.labels)
        axis.set_label_text(canvas.short(factor.key, 50))
    _note_round(axes, job_data)


def _places(x: Factor) -> np.ndarray:
    return np.array(x.levels, dtype=float) if x.numeric else np.arange(len(x.levels))


def _curve(
    axes: "Axes", job_data: JobData, x: Factor, among: np.ndarray, spread: bool, **style: Any
) -> None:
    """Through the best candidate at each value. `among` are positions in `job_data.compared`."""
    best_first = among[np.argsort(-job_data.means[job_data.compared[among]], kind="stable")]
    levels, first = np.unique(x.codes[best_first], return_index=True)
    chosen = job_data.compared[best_first[first]]
    places, means, stds = (
        _places(x)[levels],
        job_data.shown[chosen],
        job_data.leaderboard.stds[chosen],
    )
    axes.plot(places, means, marker="o", ms=4 if len(levels) <= 60 else 1, lw=1.4, **style)
    if spread and x.numeric and len(levels) > 1:
        axes.fill_between(places, means - stds, means + stds, fc=style["color"], alpha=0.14)
    elif spread:
        axes.vlines(places, means - stds, means + stds, style["color"], lw=5, alpha=0.25)


def _finish(axes: "Axes", job_data: JobData, x: Factor) -> None:
    if (at := _winner(job_data)) is not None:
        height = job_data.shown[job_data.compared[at]]
        axes.scatter(_places(x)[x.codes[at]], height, label="winner", **canvas.WINNER)
    if not x.numeric:
        canvas.name_ticks(axes.xaxis, x.labels, room=90)
        axes.set_xlim(-0.5, len(x.levels) - 0.5)
    elif is_logarithmic(x.levels):
        axes.set_xscale("log")
        canvas.plain_log_ticks(axes.xaxis)
    elif all(isinstance(level, int) for level in x.levels):
        axes.locator_params("x", integer=True)
    axes.set(xlabel=canvas.short(x.key, 70), ylabel=job_data.metric_label)
    axes.grid()
    _note_round(axes, job_data)


def _winner(job_data: JobData) -> int | None:
    """The winner's position in `job_data.compared`; in halving, that of its first round."""
    assert job_data.leaderboard.winner is not None
    wanted = repr(job_data.trials[job_data.leaderboard.winner].params)
    names = (repr(job_data.trials[index].params) for index in job_data.compared)
    return next((at for at, name in enumerate(names) if name == wanted), None)


def _note_round(axes: "Axes", job_data: JobData) -> None:
    if rows := job_data.trials[job_data.compared[0]].n_resources:
        axes.set_title(f"First round, on {rows:,} rows", size=10)
    elif job_data.estimated.any():
        axes.set_title("Dropped candidates are estimated from the splits that they ran", size=10)

"""Plots that compare candidates: split scores, the search's history and fit times."""

from typing import TYPE_CHECKING

import numpy as np

from foldwise.diagnostics.factors import label_of
from foldwise.reports.plots import canvas
from foldwise.reports.plots.job_data import JobData
from foldwise.reports.plots.registry import plot, when

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TOP = 10
_SEVERAL = when(lambda job_data: len(job_data.scored) > 1)


@plot("Each split's {metric}, for the top candidates", when(lambda job_data: len(job_data.scored)))
def split_scores(figure: "Figure", job_data: JobData) -> None:
    """The spread behind the means."""
    leaderboard, axes = job_data.leaderboard, figure.subplots()
    top = leaderboard.best_first[np.isin(leaderboard.best_first, job_data.scored)][:TOP]
    if leaderboard.winner not in top:
        top = np.append(top[:-1], [leaderboard.winner])
    rows = job_data.trials[top[0]].n_resources
    top = top[[job_data.trials[index].n_resources == rows for index in top]]
    scores, places = job_data.sign * leaderboard.scores[top], np.arange(len(top))
    heights = places[:, None] + np.linspace(-0.22, 0.22, scores.shape[1] + 2)[1:-1]
    axes.scatter(scores, heights, s=16, color=canvas.BLUE, alpha=0.55, lw=0, label="one split")
    exact = job_data.sign * leaderboard.means[top]  # a dropped candidate has none
    axes.vlines(exact, places - 0.33, places + 0.33, "black", label="mean")
    won = top == leaderboard.winner
    axes.scatter(job_data.shown[top[won]], places[won], label="winner", **canvas.WINNER)
    axes.set_yticks(places, [_describe(job_data, index) for index in top], size=8)
    axes.set(xlabel=job_data.metric_label, ylim=(len(top) - 0.4, -0.6))
    axes.grid(axis="x")
    figure.set_size_inches(9, 2.2 + 0.42 * len(top))
    canvas.legend(figure)


@plot("Search history", _SEVERAL)
def history(figure: "Figure", job_data: JobData) -> None:
    """Scores in the order proposed, and the best so far. Each halving round starts afresh."""
    axes, scored = figure.subplots(), job_data.scored
    rounds = np.array([job_data.trials[index].n_resources or 0 for index in scored])
    for rows in np.unique(rounds):
        own = scored[rounds == rows]
        best = job_data.sign * np.fmax.accumulate(job_data.leaderboard.means[own])
        label = "best so far" if rows == rounds[0] else None
        axes.step(own, best, where="post", color=canvas.BLUE, label=label)
        if rows != rounds[0]:
            axes.axvline(own[0] - 0.5, color=canvas.GREY, lw=0.8, ls=":")
    _dots(axes, job_data, np.arange(len(job_data.trials)))
    sizes = " → ".join(f"{rows:,}" for rows in np.unique(rounds))
    axes.set_xlabel(f"candidate, in rounds of {sizes} rows" if rounds[0] else "candidate")
    axes.locator_params("x", integer=True)
    canvas.legend(figure)


@plot("{metric} against fit time", _SEVERAL)
def fit_time(figure: "Figure", job_data: JobData) -> None:
    """What a better score costs."""
    axes = figure.subplots()
    seconds = np.array(
        [
            sum(c.fit_seconds for c in trial.cells if c) / max(trial.splits_scored, 1)
            for trial in job_data.trials
        ]
    )
    _dots(axes, job_data, seconds)
    if 0 < 20 * seconds[job_data.scored].min() < seconds[job_data.scored].max():
        axes.set_xscale("log")
        canvas.plain_log_ticks(axes.xaxis)
    else:
        axes.locator_params("x", nbins=6)
    axes.set_xlabel("seconds per fit (shared work is divided up)")
    canvas.legend(figure)


def _dots(axes: "Axes", job_data: JobData, x: np.ndarray) -> None:
    y, winner, dropped = job_data.shown, job_data.leaderboard.winner, job_data.estimated
    scored = job_data.scored[~dropped[job_data.scored]]
    if dropped.any():
        label = "dropped, mean estimated"
        axes.scatter(x[dropped], y[dropped], s=16, fc="none", ec=canvas.GREY, label=label)
    axes.scatter(x[scored], y[scored], s=16, color=canvas.GREY, alpha=0.7, lw=0, label="candidate")
    axes.scatter(x[winner], y[winner], label="winner", **canvas.WINNER)
    axes.set_ylabel(job_data.metric_label)
    axes.grid()


def _describe(job_data: JobData, index: int) -> str:
    """The candidate's index and the parameters that set it apart, in at most two lines."""
    trial = job_data.trials[index]
    keys = [factor.key for factor in job_data.factors if factor.key in trial.params]
    parts = [f"{canvas.short(key, 20)}={canvas.short(label_of(trial.params[key]))}" for key in keys]
    halves = (", ".join([f"#{index}", *parts[:2]]), ", ".join(parts[2:]))
    return "\n".join(canvas.short(half, 56) for half in halves if half)

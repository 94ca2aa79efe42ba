"""Candidates beside one another."""

from typing import TYPE_CHECKING

import numpy as np

from foldwise.diagnostics.factors import label_of
from foldwise.reports.plots import canvas
from foldwise.reports.plots.registry import plot, when
from foldwise.reports.plots.subject import Subject

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TOP = 10
_SEVERAL = when(lambda subject: len(subject.scored) > 1)


@plot("Each split's {metric}, for the top candidates", when(lambda subject: len(subject.scored)))
def split_scores(figure: "Figure", subject: Subject) -> None:
    """The spread behind the means."""
    standings, axes = subject.standings, figure.subplots()
    top = standings.leaderboard[: min(TOP, len(subject.scored))]
    if standings.winner not in top:
        top = np.append(top[:-1], [standings.winner])
    rows = subject.trials[top[0]].n_resources
    top = top[[subject.trials[index].n_resources == rows for index in top]]
    scores, places = subject.sign * standings.scores[top], np.arange(len(top))
    heights = places[:, None] + np.linspace(-0.22, 0.22, scores.shape[1] + 2)[1:-1]
    axes.scatter(scores, heights, s=16, color=canvas.BLUE, alpha=0.55, lw=0, label="one split")
    axes.vlines(subject.shown[top], places - 0.33, places + 0.33, "black", label="mean")
    won = top == standings.winner
    axes.scatter(subject.shown[top[won]], places[won], label="winner", **canvas.WINNER)
    axes.set_yticks(places, [_describe(subject, index) for index in top], size=8)
    axes.set(xlabel=subject.metric_label, ylim=(len(top) - 0.4, -0.6))
    axes.grid(axis="x")
    figure.set_size_inches(9, 2.2 + 0.42 * len(top))
    canvas.legend(figure)


@plot("Search history", _SEVERAL)
def history(figure: "Figure", subject: Subject) -> None:
    """Scores in the order proposed, and the best so far. Each halving round starts afresh."""
    axes, scored = figure.subplots(), subject.scored
    rounds = np.array([subject.trials[index].n_resources or 0 for index in scored])
    for rows in np.unique(rounds):
        own = scored[rounds == rows]
        best = subject.sign * np.maximum.accumulate(subject.standings.means[own])
        label = "best so far" if rows == rounds[0] else None
        axes.step(own, best, where="post", color=canvas.BLUE, label=label)
        if rows != rounds[0]:
            axes.axvline(own[0] - 0.5, color=canvas.GREY, lw=0.8, ls=":")
    _dots(axes, subject, np.arange(len(subject.trials)))
    sizes = " → ".join(f"{rows:,}" for rows in np.unique(rounds))
    axes.set_xlabel(f"candidate, in rounds of {sizes} rows" if rounds[0] else "candidate")
    axes.locator_params("x", integer=True)
    canvas.legend(figure)


@plot("{metric} against fit time", _SEVERAL)
def fit_time(figure: "Figure", subject: Subject) -> None:
    """What a better score costs."""
    axes = figure.subplots()
    seconds = np.array(
        [
            sum(c.fit_seconds for c in trial.cells if c) / len(trial.cells)
            for trial in subject.trials
        ]
    )
    _dots(axes, subject, seconds)
    if 0 < 20 * seconds[subject.scored].min() < seconds[subject.scored].max():
        axes.set_xscale("log")
        canvas.plain_log_ticks(axes.xaxis)
    else:
        axes.locator_params("x", nbins=6)
    axes.set_xlabel("seconds per fit (shared work is divided up)")
    canvas.legend(figure)


def _dots(axes: "Axes", subject: Subject, x: np.ndarray) -> None:
    scored, winner = subject.scored, subject.standings.winner
    y = subject.shown
    axes.scatter(x[scored], y[scored], s=16, color=canvas.GREY, alpha=0.7, lw=0, label="candidate")
    axes.scatter(x[winner], y[winner], label="winner", **canvas.WINNER)
    axes.set_ylabel(subject.metric_label)
    axes.grid()


def _describe(subject: Subject, index: int) -> str:
    """The candidate's index and the parameters that set it apart, in at most two lines."""
    trial = subject.trials[index]
    keys = [factor.key for factor in subject.factors if factor.key in trial.params]
    parts = [f"{canvas.short(key, 20)}={canvas.short(label_of(trial.params[key]))}" for key in keys]
    halves = (", ".join([f"#{index}", *parts[:2]]), ", ".join(parts[2:]))
    return "\n".join(canvas.short(half, 56) for half in halves if half)

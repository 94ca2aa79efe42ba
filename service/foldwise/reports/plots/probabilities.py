"""Plots of the winner's probabilities: where to cut them, and whether they mean what they say."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.calibration import calibration_curve

from foldwise.catalogue.scorers import make_scorers, response_methods
from foldwise.diagnostics import formatting
from foldwise.diagnostics.thresholds import thresholds
from foldwise.reports.plots import canvas
from foldwise.reports.plots.job_data import JobData
from foldwise.reports.plots.predictions import binary_problems, finish_curves, panels
from foldwise.reports.plots.registry import plot, when
from foldwise.schemas.jobs import Job

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BINS = 10
_ROWS_IN_A_BIN = 15
_NO_PROBABILITIES = ("SVC", "LinearSVC", "RidgeClassifier")


def _has_probabilities(job_data: JobData) -> bool:
    """As far as the winner's name tells. A wrapper's members may still lack them."""
    job = job_data.job
    if not job_data.succeeded or job.task != "classification":
        return False
    best = job.best_params or {}
    if (name := job.spec.estimator_of(best)) != "SGDClassifier":
        return name not in _NO_PROBABILITIES
    swapped = best.get("model")
    params = (swapped.get("params", {}) if isinstance(swapped, dict) else job.spec.params) | best
    return params.get("model__loss", params.get("loss")) in ("log_loss", "modified_huber")


@plot(
    "Choosing a threshold",
    when(lambda data: _has_probabilities(data) and data.job.spec.positive_label is not None),
    needs="predictions",
)
def threshold(figure: "Figure", job_data: JobData) -> None:
    """Out of fold, by the job's first metric that a threshold changes, or else by F1."""
    job, predictions = job_data.job, job_data.predictions
    assert predictions is not None
    if _says_there_are_none(figure, predictions):
        return
    found = thresholds(job, predictions, scoring=_metric_of_labels(job, predictions))
    table = pd.DataFrame(map(dict, found.items), dtype=float).set_index("threshold")
    best, sign = found.best, formatting.sign(found.scoring)
    figure.set_size_inches(11, 5)
    left, right = figure.subplots(1, 2)
    for name in ("precision", "recall", "flagged"):
        left.plot(table[name], label=name)
    right.plot(sign * table["score"], color=canvas.BLUE, label="out of fold")
    if best.score is not None:
        label = f"best, at {best.threshold:.3g}"
        right.scatter(best.threshold, sign * best.score, label=label, **canvas.WINNER)
    if best.holdout and best.holdout.score is not None:
        right.scatter(best.threshold, sign * best.holdout.score, color="black", label="hold-out")
    right.set_ylabel(formatting.metric_label(found.scoring))
    for axes in (left, right):
        axes.axvline(best.threshold, color=canvas.GREY, lw=1, ls=":")
        axes.set_xlabel(f"threshold on the probability of {canvas.short(found.positive_label)}")
        axes.grid()
        axes.legend()


@plot("Calibration", when(_has_probabilities), needs="predictions")
def calibration(figure: "Figure", job_data: JobData) -> None:
    """On the diagonal where, of the rows given 0.3, three in ten are of the class."""
    assert job_data.predictions is not None
    if _says_there_are_none(figure, job_data.predictions):
        return
    for axes, rows in panels(figure, job_data):
        curves, bins = {}, int(np.clip(len(rows) // _ROWS_IN_A_BIN, 2, _BINS))
        for label, color, actual in binary_problems(job_data, rows):
            given = rows[f"probability_{label}"].clip(0, 1)
            share, mean = calibration_curve(actual, given, n_bins=bins, strategy="quantile")
            curves[axes.plot(mean, share, "o-", color=color["color"])[0]] = canvas.short(label)
        axes.plot([0, 1], [0, 1], color=canvas.GREY, lw=1, ls=":")
        finish_curves(axes, curves, "mean predicted probability", "share that is of the class")


def _metric_of_labels(job: Job, predictions: pd.DataFrame) -> str | None:
    """Not accuracy, which is the default metric and seldom what a threshold is moved for."""
    labels = sorted(predictions["actual"].unique().tolist())
    scorers = make_scorers(job.spec.scoring_entries, job.task, labels, job.spec.positive_label)
    of_labels = (name for name, each in scorers.items() if response_methods(each) == ("predict",))
    return next((name for name in of_labels if name != "accuracy"), None)


def _says_there_are_none(figure: "Figure", predictions: pd.DataFrame) -> bool:
    if none := not predictions.columns.str.startswith("probability_").any():
        figure.text(0.5, 0.5, "This model gives no probabilities", ha="center")
    return none

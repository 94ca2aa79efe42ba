"""Plots of the winner's predictions: out-of-fold on the left, the hold-out on the right."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from sklearn import metrics

from foldwise.diagnostics.predictions import class_scores
from foldwise.reports.plots import canvas
from foldwise.reports.plots.job_data import JobData
from foldwise.reports.plots.registry import plot, when

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_CLASSES = 20
MAX_CURVES = 10
MAX_POINTS = 2000
_PARTS = {"cv": "Out of fold", "holdout": "Hold-out"}
_CLASSIFIER = when(lambda data: data.succeeded and data.job.task == "classification")
_REGRESSOR = when(lambda data: data.succeeded and data.job.task == "regression")


@plot("Confusion matrix", _CLASSIFIER, needs="predictions")
def confusion_matrix(figure: "Figure", job_data: JobData) -> None:
    """Counts of rows. Past a limit, the rarer classes are merged."""
    classes = _commonest(job_data, MAX_CLASSES)
    names = [*classes, "(other)"] if _has_others(job_data, classes) else classes
    for axes, rows in panels(figure, job_data):
        actual, predicted = (
            pd.Index(classes).get_indexer(rows[c]) for c in ("actual", "predicted")
        )
        counts = np.zeros((len(names), len(names)), dtype=int)
        np.add.at(counts, (actual, predicted), 1)  # -1, for any other class, is the last place
        size = min(10, 230 / len(names) / max(2, len(str(counts.max()))))
        metrics.ConfusionMatrixDisplay(counts).plot(
            ax=axes, cmap="Blues", colorbar=False, values_format="d", text_kw={"size": size}
        )
        canvas.name_ticks(axes.xaxis, names, room=30)
        canvas.name_ticks(axes.yaxis, names)
        axes.set(xlabel="predicted", ylabel="actual", aspect="auto")
        axes.tick_params(labelsize=8 if len(names) > 10 else 10)
        axes.label_outer()


@plot("ROC curve", _CLASSIFIER, needs="predictions")
def roc(figure: "Figure", job_data: JobData) -> None:
    """The positive class, or each class against the rest."""
    for axes, rows in panels(figure, job_data):
        curves = {}
        for label, color, actual, scores in _against_the_rest(job_data, rows):
            fpr, tpr, _ = metrics.roc_curve(actual, scores)
            display = metrics.RocCurveDisplay(fpr=fpr, tpr=tpr).plot(axes, curve_kwargs=color)
            curves[display.line_] = f"{label} (AUC {metrics.auc(fpr, tpr):.3f})"
        axes.plot([0, 1], [0, 1], color=canvas.GREY, lw=1, ls=":")
        finish_curves(axes, curves, "false positive rate", "true positive rate")


@plot("Precision and recall", _CLASSIFIER, needs="predictions")
def precision_recall(figure: "Figure", job_data: JobData) -> None:
    """The positive class, or each class against the rest."""
    for axes, rows in panels(figure, job_data):
        curves = {}
        for label, color, actual, scores in _against_the_rest(job_data, rows):
            precision, recall, _ = metrics.precision_recall_curve(actual, scores)
            display = metrics.PrecisionRecallDisplay(precision, recall)
            display.plot(axes, curve_kwargs=color)
            average = metrics.average_precision_score(actual, scores)
            curves[display.line_] = f"{label} (AP {average:.3f})"
        finish_curves(axes, curves, "recall", "precision")


@plot("Predicted against actual", _REGRESSOR, needs="predictions")
def predicted_vs_actual(figure: "Figure", job_data: JobData) -> None:
    """On the diagonal where the model is right."""
    _errors(figure, job_data, "actual_vs_predicted")


@plot("Residuals", _REGRESSOR, needs="predictions")
def residuals(figure: "Figure", job_data: JobData) -> None:
    """A pattern here is something that the model has missed."""
    _errors(figure, job_data, "residual_vs_predicted")


def panels(figure: "Figure", job_data: JobData) -> Iterator[tuple["Axes", pd.DataFrame]]:
    """Axes for the out-of-fold rows, and for any hold-out."""
    assert job_data.predictions is not None
    parts = list(job_data.predictions.groupby("part"))
    figure.set_size_inches(2 + 4.5 * len(parts), 6)
    panels = figure.subplots(1, len(parts), squeeze=False)[0]
    for axes, (part, rows) in zip(panels, parts, strict=True):
        axes.set_title(f"{_PARTS[str(part)]}, {len(rows):,} predictions", size=10)
        yield axes, rows


def _commonest(job_data: JobData, limit: int) -> list[Any]:
    assert job_data.predictions is not None
    return sorted(job_data.predictions["actual"].value_counts().index[:limit].tolist())


def _has_others(job_data: JobData, classes: list[Any]) -> bool:
    assert job_data.predictions is not None
    return not job_data.predictions[["actual", "predicted"]].isin(classes).all(axis=None)


def _against_the_rest(
    job_data: JobData, rows: pd.DataFrame
) -> Iterator[tuple[str, dict[str, str], np.ndarray, np.ndarray]]:
    for label, color, actual in binary_problems(job_data, rows):
        yield canvas.short(label), color, actual, class_scores(rows, label)


def binary_problems(
    job_data: JobData, rows: pd.DataFrame
) -> Iterator[tuple[Any, dict[str, str], np.ndarray]]:
    """Each class that gets a curve, its colour and its rows. It needs rows both in and out."""
    classes = _commonest(job_data, MAX_CURVES)
    if len(classes) == 2:
        positive = job_data.job.spec.positive_label
        classes = [label for label in classes if label == positive] or classes[1:]
    for index, label in enumerate(classes):
        actual = (rows["actual"] == label).to_numpy()
        if 0 < actual.sum() < len(actual):
            yield label, {"color": f"C{index}"}, actual


def finish_curves(axes: "Axes", curves: dict[Any, str], xlabel: str, ylabel: str) -> None:
    """Label a unit square and its curves."""
    axes.set(xlabel=xlabel, ylabel=ylabel, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="auto")
    axes.grid()
    if curves:
        axes.legend(curves, curves.values(), loc="lower center", frameon=True, edgecolor="none")
    else:
        axes.text(0.5, 0.6, "These rows hold only one class", ha="center")


def _errors(
    figure: "Figure",
    job_data: JobData,
    kind: Literal["actual_vs_predicted", "residual_vs_predicted"],
) -> None:
    from matplotlib.ticker import AutoLocator

    dots = {"s": 14, "color": canvas.BLUE, "alpha": 0.45, "linewidths": 0}
    for axes, rows in panels(figure, job_data):
        if len(rows) > MAX_POINTS:
            axes.set_title(f"{axes.get_title()}, {MAX_POINTS:,} shown", size=10)
            rows = rows.sample(MAX_POINTS, random_state=0)
        actual, predicted = rows[["actual", "predicted"]].to_numpy(dtype=float).T
        display = metrics.PredictionErrorDisplay(y_true=actual, y_pred=predicted)
        display.plot(axes, kind=kind, scatter_kwargs=dots)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(AutoLocator())  # the display's own ticks are not round numbers
        axes.set_xlabel(f"predicted {canvas.short(job_data.job.spec.target, 36)}")
        axes.set_ylabel("actual" if kind == "actual_vs_predicted" else "actual - predicted")
        axes.grid()

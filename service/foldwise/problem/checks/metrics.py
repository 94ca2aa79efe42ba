"""Checks that each of a job's metrics is defined on every test fold."""

import numpy as np

from foldwise.errors import Invalid
from foldwise.problem.checks.folds import SplitMinimums
from foldwise.problem.quantiles import pinball_metric
from foldwise.schemas.common import Notice, Task
from foldwise.schemas.scoring import Metric, scorer_name_of
from foldwise.schemas.spec import JobSpec

_NEED_SPREAD = ("r2", "explained_variance", "d2_")
_NEED_TWO_CLASSES = ("roc_auc", "average_precision", "d2_log_loss_score", "d2_brier_score")
_NEED_EVERY_COLUMN = ("log_loss", "brier", "roc_auc", "average_precision", "top_k", "hinge")
_MEANS_OVER_ROWS = (
    *("accuracy", "top_k_accuracy", "neg_log_loss", "neg_brier_score", "neg_cost"),
    *("neg_zero_one_loss", "neg_hamming_loss", "neg_hinge_loss"),
)
# The bound on the target, and whether the bound itself is allowed.
_LEAST_TARGET = {
    "neg_mean_squared_log_error": (-1, False),
    "neg_root_mean_squared_log_error": (-1, False),
    "neg_mean_poisson_deviance": (0, True),
    "neg_mean_gamma_deviance": (0, False),
}


def default_metric(spec: JobSpec, task: Task, least: SplitMinimums) -> str | Metric:
    """As an estimator's own `score`, except that r2 suits neither a quantile nor a single row."""
    if task == "classification":
        return "accuracy"
    return pinball_metric(spec) or ("r2" if least.test_rows > 1 else "neg_mean_squared_error")


def check_regression_metrics(spec: JobSpec, least: SplitMinimums, y: np.ndarray) -> None:
    """Refuse a metric that would be NaN on some split."""
    for entry in spec.scoring_entries:
        name = scorer_name_of(entry)
        if name.startswith(_NEED_SPREAD) and least.test_rows < 2:
            raise Invalid(
                f"{name} is undefined on a single test row, as under leave_one_out. "
                "Use neg_mean_squared_error.",
                "scoring",
            )
        bound, allowed = _LEAST_TARGET.get(name, (-np.inf, True))
        if isinstance(entry, Metric) and (power := entry.params.get("power", 0)) >= 1:
            bound, allowed = 0, power < 2
        if y.min() < bound or (y.min() == bound and not allowed):
            raise Invalid(
                f"{name} cannot score a target that goes down to {y.min():g}. "
                "Use neg_mean_squared_error or neg_mean_absolute_error.",
                "scoring",
            )


def check_class_metrics(spec: JobSpec, least: SplitMinimums, classes: int) -> list[Notice]:
    """Refuse a metric that would be NaN on some split; warn of one that would mean little."""
    names = [_with_averaging(entry) for entry in spec.scoring_entries]
    for name in names:
        if least.test_classes < _classes_needed(name, classes):
            raise Invalid(
                f"{name} needs {_classes_needed(name, classes)} classes in every test fold and in "
                f"the hold-out, but one has only {least.test_classes}. Use fewer, stratified "
                "folds, or a metric such as accuracy or neg_log_loss.",
                "scoring",
            )
        if not least.rarest and any(part in name for part in _NEED_EVERY_COLUMN):
            raise Invalid(
                f"{name} needs a score for every class, but a training fold has no rows of "
                f"{least.rarest_class!r:.40}. Merge or drop that class, or use a metric such as "
                "accuracy or f1_macro.",
                "scoring",
            )
    weak = [name for name in names if name not in _MEANS_OVER_ROWS and "micro" not in name]
    if least.test_rows > 1 or not weak:
        return []
    message = (
        f"Worked out on one test row at a time, {', '.join(weak)} does not mean what it does on "
        "many. Use k-fold splits, or accuracy."
    )
    return [Notice(code="single_row_metric", message=message)]


def _with_averaging(entry: str | Metric) -> str:
    """Such as `roc_auc_ovr`, for `roc_auc_score` with that `multi_class`."""
    name = scorer_name_of(entry)
    one_against_rest = isinstance(entry, Metric) and entry.params.get("multi_class") == "ovr"
    return f"{name}_ovr" if one_against_rest else name


def _classes_needed(name: str, classes: int) -> int:
    if name.startswith("roc_auc_ovr") or name == "average_precision":
        return classes
    return 2 if name.startswith(_NEED_TWO_CLASSES) or "likelihood_ratio" in name else 1

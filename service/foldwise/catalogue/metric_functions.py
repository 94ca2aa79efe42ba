"""The metric functions that a request can name, and the scorers made from their arguments."""

import inspect
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn import metrics

from foldwise.catalogue.cost import mean_cost
from foldwise.catalogue.labels import match_label
from foldwise.engine.capture_warnings import capture_warnings
from foldwise.errors import Invalid, did_you_mean
from foldwise.schemas.common import Label, Params, Task
from foldwise.schemas.scoring import Metric

_OF_LABELS = (
    *("accuracy_score", "balanced_accuracy_score", "f1_score", "fbeta_score", "precision_score"),
    *("recall_score", "jaccard_score", "matthews_corrcoef", "cohen_kappa_score", "zero_one_loss"),
    *("hamming_loss", "cost"),
)
_OF_AMOUNTS = (
    *("r2_score", "explained_variance_score", "max_error", "mean_absolute_error"),
    *("mean_squared_error", "root_mean_squared_error", "median_absolute_error"),
    *("mean_squared_log_error", "root_mean_squared_log_error", "mean_absolute_percentage_error"),
    *("mean_pinball_loss", "mean_poisson_deviance", "mean_gamma_deviance", "mean_tweedie_deviance"),
    *("d2_absolute_error_score", "d2_pinball_score", "d2_tweedie_score"),
)
_OF_PROBABILITIES = ("log_loss", "brier_score_loss", "d2_log_loss_score", "d2_brier_score")
_OF_RANKS = ("roc_auc_score", "average_precision_score", "top_k_accuracy_score")

# Each function, with the estimator methods that it can score, in order of preference.
_METHODS: dict[Task, dict[str, tuple[str, ...]]] = {
    "classification": dict.fromkeys(_OF_LABELS, ("predict",))
    | dict.fromkeys(_OF_PROBABILITIES, ("predict_proba",))
    | dict.fromkeys(_OF_RANKS, ("decision_function", "predict_proba"))
    | {"hinge_loss": ("decision_function",)},
    "regression": dict.fromkeys(_OF_AMOUNTS, ("predict",)),
}
# A job has fields for weights, has one target, and compares means over folds of any size.
_WITHHELD = ("sample_weight", "multioutput", "normalize")
_NAME = re.compile(r"\w[\w.@-]*", re.ASCII)


def scorer_of(
    metric: Metric,
    task: Task,
    classes: Sequence[Label],
    positive: Label | None,
    code: Callable[[Label], Label],
    field: str,
) -> Any:
    """What `make_scorer` makes of a metric. `code` gives a label as the estimator knows it."""
    _check_names(metric, task, field)
    function = mean_cost if metric.metric == "cost" else getattr(metrics, metric.metric)
    methods, options = _methods(metric, task, len(classes), field), dict(metric.params)
    takes = _check_arguments(metric, function, field)
    if metric.metric == "cost":
        _check_costs(options, len(classes), field)
    if "pos_label" in takes and len(classes) == 2:
        named = options.get("pos_label", positive)
        if options.get("average", "binary") == "binary" or "predict" not in methods:
            options["pos_label"] = code(match_label(named, classes, field))
    if isinstance(options.get("labels"), list):
        options["labels"] = [code(match_label(each, classes, field)) for each in options["labels"]]
    elif "labels" in takes and "predict" not in methods:
        options["labels"] = list(map(code, classes))  # a test fold may lack a class
    _try_out(metric, function, options, list(map(code, classes)), methods[-1], field)
    return metrics.make_scorer(
        function,
        response_method=methods[0] if len(methods) == 1 else methods,
        greater_is_better=not metric.is_loss,
        **options,
    )


def _check_names(metric: Metric, task: Task, field: str) -> None:
    if metric.metric not in _METHODS[task]:
        other = any(metric.metric in known for known in _METHODS.values())
        fault = f"does not suit {task}" if other else "is not a metric function that a job can use"
        hint = did_you_mean(metric.metric, _METHODS[task])
        raise Invalid(f"{metric.metric!r:.80} {fault}.{hint}", field)
    if not _NAME.fullmatch(metric.name):
        raise Invalid(
            f"{metric.name!r} cannot name a metric. Use letters, digits and underscores.", field
        )
    if metric.name.startswith("neg_") and not metric.is_loss:
        raise Invalid(
            f"neg_ marks a negated error, and {metric.metric} is not one. Choose another name.",
            field,
        )


def _methods(metric: Metric, task: Task, classes: int, field: str) -> tuple[str, ...]:
    methods = _METHODS[task][metric.metric]
    if metric.metric == "roc_auc_score" and classes > 2:
        methods = ("predict_proba",)
    if metric.response_method is None:
        return methods
    if metric.response_method not in methods:
        raise Invalid(
            f"{metric.metric} scores {' or '.join(methods)}, not {metric.response_method}. "
            "Leave response_method out.",
            field,
        )
    return (metric.response_method,)


def _check_arguments(metric: Metric, function: Callable, field: str) -> list[str]:
    """The names of the arguments that can be given."""
    known = {
        name: each
        for name, each in inspect.signature(function).parameters.items()
        if each.kind is each.KEYWORD_ONLY and name not in _WITHHELD and each.default != "deprecated"
    }
    for name in metric.params:
        if name not in known:
            hint = did_you_mean(name, known) or " It takes none."
            raise Invalid(f"{metric.metric} cannot be given {name!r:.80}.{hint}", field)
    for name, each in known.items():
        if each.default is each.empty and name not in (*metric.params, "pos_label"):
            raise Invalid(f'{metric.metric} needs {name}. Add it to "params".', field)
    return list(known)


def _check_costs(options: Params, classes: int, field: str) -> None:
    if classes != 2:
        raise Invalid(f"cost is for two classes, but there are {classes}. Use f1_macro.", field)
    costs = [options["false_positive"], options["false_negative"]]
    if not all(type(cost) in (int, float) and 0 <= cost < 1e300 for cost in costs) or not any(
        costs
    ):
        raise Invalid(
            "false_positive and false_negative take numbers of 0 or more, and not both 0.", field
        )


def _try_out(
    metric: Metric,
    function: Callable,
    options: Params,
    labels: list[Label],
    method: str,
    field: str,
) -> None:
    """Score a few made-up rows, so that the function itself judges its arguments."""
    actual = np.array(labels * 2 or [1.0, 2.0, 3.0])
    response = actual[::-1]
    if method != "predict":
        columns = () if len(labels) == 2 else (len(labels),)
        response = np.full((len(actual), *columns), 1 / len(labels))
    with capture_warnings():
        try:
            score = function(actual, response, **options)
        except (ValueError, TypeError, OverflowError) as error:
            raise Invalid(f"{metric.metric} cannot take these params. {error}", field) from None
    if np.ndim(score):
        raise Invalid(f'{metric.metric} must give one number. Set "average": "macro".', field)
    if metric.metric == "top_k_accuracy_score" and options.get("k", 2) >= len(labels):
        raise Invalid(f"With {len(labels)} classes, that k always scores 1. Lower it.", field)
    if not math.isfinite(score):
        raise Invalid(f"{metric.metric} has no finite value with these params.", field)

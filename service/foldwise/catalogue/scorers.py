"""Scorers by name, and which of them suit a task, its classes and an estimator."""

from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.metrics import get_scorer, get_scorer_names, make_scorer

from foldwise.catalogue.metric_functions import scorer_of
from foldwise.engine import sklearn_private as private
from foldwise.engine.prediction_scorer import takes_weights
from foldwise.errors import Invalid, did_you_mean
from foldwise.schemas.common import Label, Task
from foldwise.schemas.scoring import Metric, name_of

_REGRESSION = (
    "r2",
    "explained_variance",
    "d2_absolute_error_score",
    *(name for name in get_scorer_names() if name.endswith(("_error", "_deviance"))),
)
_CLASSIFICATION = tuple(
    name for name in get_scorer_names() if name not in _REGRESSION and "_samples" not in name
)
_RATIOS = ("positive_likelihood_ratio", "neg_negative_likelihood_ratio")
_FOR_MORE_CLASSES = {
    **{name: f"{name}_macro" for name in ("f1", "precision", "recall", "jaccard")},
    **dict.fromkeys(_RATIOS, "balanced_accuracy"),
    "roc_auc": "roc_auc_ovr",
}
_BRIER = ("neg_brier_score", "d2_brier_score")
_TAKE_POSITIVE = ("f1", "precision", "recall", "jaccard", "average_precision", *_BRIER)
_TAKE_CLASSES = (
    *("neg_log_loss", "d2_log_loss_score", "top_k_accuracy", *_BRIER),
    *("roc_auc_ovo", "roc_auc_ovo_weighted"),
)
_PROBABILITIES = {
    "SGDClassifier": 'set "loss": "log_loss"',
    "VotingClassifier": 'set "voting": "soft"',
}


def metric_names(task: Task) -> tuple[str, ...]:
    """The scorer names that can suit a task."""
    return _CLASSIFICATION if task == "classification" else _REGRESSION


def make_scorers(
    entries: Sequence[str | Metric],
    task: Task,
    classes: Sequence[Label] | None,
    positive_label: Label | None,
    *,
    estimator: Any = None,
    weighted: bool = False,
    numbered: bool = False,
    field: str = "scoring",
) -> dict[str, Any]:
    """Stock scorers that know the positive label and the full class list, which is sorted.

    Refuses a metric that the task, the classes, row weights or the `estimator` rule out.
    With `numbered`, the scorers are for an estimator that knows the classes as 0, 1, ...
    """
    names, labels = [name_of(entry) for entry in entries], list(classes or ())
    if not names or len(set(names)) < len(names):
        raise Invalid("Name at least one metric, and each only once.", field)

    def code(label: Any) -> Any:
        return labels.index(label) if numbered and label is not None else label

    def scorer_for(entry: str | Metric) -> Any:
        if isinstance(entry, Metric):
            return scorer_of(entry, task, labels, positive_label, code, field)
        if reason := _unknown(entry, task) or _unsuited(entry, labels, positive_label):
            raise Invalid(reason, field)
        return _scorer(entry, list(map(code, labels)), code(positive_label))

    scorers = dict(zip(names, map(scorer_for, entries), strict=True))
    for name, scorer in scorers.items():
        if weighted and not takes_weights(scorer):
            raise Invalid(f"{name} cannot weight rows. Use another, or no sample_weight.", field)
    if estimator is not None and (reason := missing_response(scorers, estimator)):
        raise Invalid(reason, field)
    return scorers


def response_methods(scorer: Any) -> tuple[str, ...]:
    """The estimator methods that a scorer can work from, in its order of preference."""
    return private.scorer_parts(scorer).methods


def missing_response(scorers: Mapping[str, Any], estimator: Any) -> str | None:
    """Why an estimator or pipeline cannot give some scorer what it needs."""
    model = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    for name, scorer in scorers.items():
        if not any(each == "predict" or hasattr(model, each) for each in response_methods(scorer)):
            owner = type(model).__name__
            fix = _PROBABILITIES.get(owner) or (
                'use "estimator": "CalibratedClassifierCV" with '
                f'"params": {{"estimator": {{"estimator": "{owner}"}}}}'
            )
            if "predict_proba" not in response_methods(scorer):
                return f"{name} needs a decision_function, which {owner} lacks. Use another metric."
            return f"{name} needs probabilities, which this {owner} lacks. To get them, {fix}."
    return None


def _unknown(name: str, task: Task) -> str | None:
    known = metric_names(task)
    if name in known:
        return None
    if name in get_scorer_names():
        usual = (
            "accuracy or f1_macro" if task == "classification" else "r2 or neg_mean_squared_error"
        )
        return f"{name} does not suit {task} with one target. Use a metric such as {usual}."
    if f"neg_{name}" in known:
        return f"Use neg_{name}: scikit-learn negates errors, so that higher is always better."
    if name in ("cost", "fbeta", "fbeta_score") or "pinball" in name:
        return (
            f"{name!r:.80} needs arguments. Write a metric function as an object, such as "
            '{"metric": "fbeta_score", "params": {"beta": 2}}.'
        )
    return f"{name!r:.80} is not a metric.{did_you_mean(name, known)}"


def _unsuited(name: str, labels: Sequence[Label], positive: Label | None) -> str | None:
    classes = len(labels)
    if classes > 2 and name in _FOR_MORE_CLASSES:
        return f"{name} is for two classes, but there are {classes}. Use {_FOR_MORE_CLASSES[name]}."
    if classes <= 2 and name == "top_k_accuracy":
        return "top_k_accuracy is always 1 with two classes. Use accuracy."
    if name in _RATIOS and positive not in (None, *labels[-1:]):
        return f"{name} always takes {labels[-1]!r:.40} as positive. Set positive_label to that."
    return None


def _scorer(name: str, classes: list[Label], positive: Label | None) -> Any:
    stock = get_scorer(name)
    extra: dict[str, Any] = {"labels": classes} if name in _TAKE_CLASSES else {}
    if positive is not None and name in _TAKE_POSITIVE:
        extra["pos_label"] = positive
    if not extra:
        return stock
    parts = private.scorer_parts(stock)
    return make_scorer(
        parts.metric,
        response_method=parts.response_method,
        greater_is_better=parts.sign > 0,
        **parts.options | extra,
    )

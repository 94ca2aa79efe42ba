"""Keeps Foldwise's own code out of a fitted pipeline, so that it loads without this package."""

from collections.abc import Iterator
from typing import Any

from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import TunedThresholdClassifierCV

from foldwise.catalogue.cost import mean_cost
from foldwise.engine import sklearn_private as private


def drop_cost_scorers(pipeline: Any) -> None:
    """Take the cost metric out of each threshold that was tuned by it, and keep the threshold.

    To predict, `TunedThresholdClassifierCV` asks its scorer only which class is positive.
    """
    for tuner in _threshold_tuners(pipeline):
        parts = private.scorer_parts(tuner.scoring) if private.has_parts(tuner.scoring) else None
        if parts and parts.metric is mean_cost:
            positive = parts.options["pos_label"]
            tuner.scoring = make_scorer(recall_score, pos_label=positive)
            if hasattr(tuner, "_curve_scorer"):
                tuner._curve_scorer = tuner._get_curve_scorer()
            tuner.scoring = "balanced_accuracy"  # the default, should anyone fit it again


def _threshold_tuners(value: Any) -> Iterator[TunedThresholdClassifierCV]:
    """All of them, among the parameters of scikit-learn's objects and in what those have fitted."""
    if isinstance(value, TunedThresholdClassifierCV):
        yield value
    if isinstance(value, list | tuple):
        for each in value:
            yield from _threshold_tuners(each)
    elif type(value).__module__.startswith("sklearn."):
        yield from _threshold_tuners(list(getattr(value, "__dict__", {}).values()))

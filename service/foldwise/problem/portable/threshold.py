"""A job's `threshold`. Exported scripts copy this module, so it imports nothing of Foldwise."""

from typing import Any

from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline


def at_threshold(pipeline: Any, threshold: float, pos_label: Any) -> Any:
    """The fitted pipeline, predicting `pos_label` where its probability is at least `threshold`."""
    *steps, (name, model) = pipeline.steps
    cut = FixedThresholdClassifier(
        model, threshold=threshold, pos_label=pos_label, response_method="predict_proba"
    )
    # Its own `fit` would take no row weights, and would only repeat the model's.
    cut.estimator_, cut.n_features_in_ = model, model.n_features_in_
    return Pipeline([*steps, (name, cut)])


def scoring_at_threshold(scorer: Any, threshold: float, pos_label: Any) -> Any:
    """A scorer that judges a fitted pipeline by its predictions at the threshold."""

    def score(pipeline: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return scorer(at_threshold(pipeline, threshold, pos_label), X, y, **weights)

    return score

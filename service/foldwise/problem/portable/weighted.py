"""A pipeline that can be a member of a voting estimator which is fitted with weights."""

from typing import Any

from sklearn.pipeline import Pipeline


class WeightedPipeline(Pipeline):
    """Hands `sample_weight` to its model. A voting estimator cannot name the step to give it to."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        return super().fit(X, y, model__sample_weight=sample_weight)

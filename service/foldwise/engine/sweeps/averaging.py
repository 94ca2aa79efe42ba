"""The running mean of the predictions of an ensemble's members."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.sweeps.base import Predict


class Average:
    """Adds members' predictions in order, as scikit-learn does on one thread."""

    def __init__(self, model: Any) -> None:
        self._classes = getattr(model, "classes_", None)
        self._totals: list[np.ndarray] = []
        self.members = 0

    def add(self, predictions: Iterable[np.ndarray]) -> None:
        """Count one member's probabilities or values for each query."""
        if self.members:
            for total, each in zip(self._totals, predictions, strict=True):
                total += each
        else:
            self._totals = [np.array(each, dtype=np.float64) for each in predictions]
        self.members += 1

    def predictor(self) -> Predict:
        """The predictions of the ensemble that ends here."""
        means: Sequence[np.ndarray] = [total / self.members for total in self._totals]

        def predict(method: str, query: int) -> np.ndarray:
            if self._classes is None or method == "predict_proba":
                return means[query]
            if method != "predict":
                raise FastPathUnavailable(f"An average has no {method}.")
            return self._classes[means[query].argmax(axis=1)]

        return predict

"""Runs an estimator's own `fit` with some of its steps replaced, so that it does all the rest."""

from typing import Any


def fit_with(model: Any, X: Any, y: Any, weights: Any, **methods: Any) -> None:
    """Fit the model, with these methods replaced meanwhile on this one object."""
    vars(model).update(methods)
    try:
        model.fit(X, y, sample_weight=weights)
    finally:
        for name in methods:
            delattr(model, name)

"""The bagging sweep: one fit of the largest ensemble, whose first members are the smaller ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from foldwise.engine import sklearn_private as private
from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.sweeps.averaging import Average
from foldwise.engine.sweeps.base import EnsembleSweep, Fold, Predictors, by_length
from foldwise.engine.sweeps.tree_fitting import fit_ensemble, has_tree_members


class Bagging(EnsembleSweep):
    """Sweeps bagging along `n_estimators`."""

    estimators = ("sklearn.BaggingClassifier", "sklearn.BaggingRegressor")

    def accepts(self, params: Mapping[str, Any]) -> bool:
        # Several jobs add up their members in another order, and few members warn when out of bag.
        in_order = params["n_jobs"] in (None, 1) and not params["oob_score"]
        return in_order and not hasattr(params["estimator"], "decision_function")

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        lengths = by_length(models)
        self.refit(fold, largest := models[lengths[-1][1]])
        checks = {"accept_sparse": ["csr", "csc"], "dtype": None, "ensure_all_finite": False}
        queries = [validate_data(largest, query, reset=False, **checks) for query in fold.queries]
        average = Average(largest)
        for length, at in lengths:
            for member in range(average.members, length):
                average.add(_member_prediction(largest, member, query) for query in queries)
            yield at, average.predictor()

    def refit(self, fold: Fold, model: Any) -> None:
        if has_tree_members(fold, model) and not model.warm_start:
            fit_ensemble(fold, model)
        else:
            fold.fit(model)


def _member_prediction(bag: Any, member: int, X: Any) -> np.ndarray:
    model, features = bag.estimators_[member], bag.estimators_features_[member]
    if hasattr(bag, "classes_"):
        return private._parallel_predict_proba([model], [features], X, bag.n_classes_)
    predicted = model.predict(X[:, features])
    if predicted.dtype != np.float64:
        raise FastPathUnavailable("Members in single precision are added up in single precision.")
    return predicted

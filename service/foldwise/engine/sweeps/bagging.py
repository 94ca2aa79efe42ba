"""The largest bag; smaller ones are its first members."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.ensemble._bagging import _parallel_predict_proba
from sklearn.utils.validation import validate_data

from foldwise.engine.sweeps.averaging import Average
from foldwise.engine.sweeps.base import Answers, Ensemble, Fold


class Bagging(Ensemble):
    """Along `n_estimators`."""

    estimators = ("sklearn.BaggingClassifier", "sklearn.BaggingRegressor")

    def accepts(self, params: Mapping[str, Any]) -> bool:
        # Several jobs add up their members in another order, and few members warn when out of bag.
        in_order = params["n_jobs"] in (None, 1) and not params["oob_score"]
        return in_order and not hasattr(params["estimator"], "decision_function")

    def run(self, fold: Fold, models: Sequence[Any]) -> Answers:
        largest, lengths = self.fit_longest(fold, models)
        checks = {"accept_sparse": ["csr", "csc"], "dtype": None, "ensure_all_finite": False}
        queries = [validate_data(largest, query, reset=False, **checks) for query in fold.queries]
        average = Average(largest)
        for length, at in lengths:
            for member in range(average.members, length):
                average.add(_ask(largest, member, query) for query in queries)
            yield at, average.so_far()


def _ask(bag: Any, member: int, X: Any) -> np.ndarray:
    model, features = bag.estimators_[member], bag.estimators_features_[member]
    if hasattr(bag, "classes_"):
        return _parallel_predict_proba([model], [features], X, bag.n_classes_)
    predicted = model.predict(X[:, features])
    if predicted.dtype != np.float64:
        raise TypeError("Members in single precision are added up in single precision.")
    return predicted

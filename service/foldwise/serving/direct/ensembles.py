"""Direct models that combine several others: voting, bagging and stacking.

Each combines its members' outputs as scikit-learn does, in the same order, so it has the
estimator's own bits if they have theirs. Otherwise it inherits their slack.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import ensemble

from foldwise.columns.training import dense
from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.serving.direct.base import Derive, DirectModel, ProbabilityModel, RowScores
from foldwise.serving.direct.linear import LinearModel
from foldwise.serving.direct.trees import BAGGING


def derive_ensemble(model: Any, member: Derive, of_matrix: Derive) -> DirectModel | None:
    """`member` derives one that has the ensemble's own input, and `of_matrix` any other."""
    match type(model):
        case ensemble.VotingClassifier | ensemble.VotingRegressor:
            return _Voting(model, [member(each) for each in model.estimators_])
        case ensemble.StackingClassifier | ensemble.StackingRegressor:
            final = of_matrix(model.final_estimator_)
            members = [member(each) for each in model.estimators_]
            return _Stacking(model, members, final) if final.rowwise else None
        case kind if kind in BAGGING:
            return _Bagging(model, [of_matrix(each) for each in model.estimators_])
    return None


class _Ensemble(ProbabilityModel):
    """A direct model with members, and a vote of their labels."""

    def __init__(self, model: Any, members: Sequence[DirectModel]) -> None:
        super().__init__(model)
        self._members = members
        self.rowwise = all(member.rowwise for member in members)

    def _votes(self, labels: Sequence[np.ndarray], weights: Any) -> np.ndarray:
        """Members are fitted on class positions, so those are their labels."""
        votes, rows = np.zeros((len(labels[0]), len(self.classes))), np.arange(len(labels[0]))
        for chosen, weight in zip(labels, weights, strict=True):
            votes[rows, chosen] += weight
        return votes


class _Voting(_Ensemble):
    """Matches a vote: `np.average` of probabilities or predictions, or a count of labels."""

    def __init__(self, model: Any, members: Sequence[DirectModel]) -> None:
        super().__init__(model, members)
        self._hard = getattr(model, "voting", None) == "hard"
        self._method = "predict" if self._hard or self.classes is None else "predict_proba"
        weights = model._weights_not_none
        self._weights = None if weights is None else np.array(weights, np.float64)
        self._total = len(members) if self._weights is None else self._weights.sum()

    def scores(self, X: Any) -> RowScores:
        outputs, slacks = zip(*[m.response(self._method, X) for m in self._members], strict=True)
        if self._hard:
            weights = [1] * len(outputs) if self._weights is None else self._weights
            return RowScores(self._votes(outputs, weights))
        stacked = np.array(outputs).reshape(len(outputs), len(outputs[0]), -1)
        weighted = stacked if self._weights is None else stacked * self._weights[:, None, None]
        return RowScores(sum(weighted) / self._total, max(slacks))


class _Bagging(_Ensemble):
    """Matches bagging: the mean of members that each see some columns, and perhaps some classes."""

    def __init__(self, model: Any, members: Sequence[DirectModel]) -> None:
        super().__init__(model, members)
        self._columns = model.estimators_features_
        self._method = "predict_proba" if hasattr(model.estimator_, "predict_proba") else "predict"

    def scores(self, X: Any) -> RowScores:
        if not isinstance(X := dense(X), np.ndarray):
            raise FastPathUnavailable
        pairs = zip(self._members, self._columns, strict=True)
        responses = [member.response(self._method, X[:, columns]) for member, columns in pairs]
        outputs, slacks = zip(*responses, strict=True)
        if self.classes is None:
            return RowScores(np.c_[sum(outputs)] / len(outputs), max(slacks))
        if self._method == "predict":
            return RowScores(self._votes(outputs, [1] * len(outputs)) / len(outputs))
        total = np.zeros((len(X), len(self.classes)))
        for member, shares in zip(self._members, outputs, strict=True):
            total[:, member.classes] += shares
        return RowScores(total / len(outputs), max(slacks))

    def decision_function(self, scores: RowScores) -> np.ndarray:
        raise FastPathUnavailable  # it is a mean of other outputs than these


class _Stacking(_Ensemble):
    """Matches stacking: a final model of the members' outputs, and perhaps of the features too."""

    def __init__(self, model: Any, members: Sequence[DirectModel], final: DirectModel) -> None:
        super().__init__(model, members)
        self._final, self._passthrough = final, model.passthrough
        self._methods = model.stack_method_

    def scores(self, X: Any) -> RowScores:
        blocks = []
        for member, method in zip(self._members, self._methods, strict=True):
            output, slack = member.response(method, X)
            # The first of two probabilities says nothing more, and scikit-learn leaves it out.
            first = int(method == "predict_proba" and len(self.classes) == 2)
            blocks.append(RowScores(output.reshape(len(output), -1)[:, first:], slack))
        if self._passthrough:
            if not isinstance(X := dense(X), np.ndarray):
                raise FastPathUnavailable
            blocks.append(RowScores(X))
        features = np.concatenate([block.values for block in blocks], axis=1, dtype=np.float64)
        values, slack = self._final.scores(features)
        inherited = max(block.slack for block in blocks)
        if inherited and not isinstance(self._final, LinearModel):
            # A tree or a vote of neighbours can jump, so see whether this one does within reach.
            reach = np.concatenate([[block.slack] * block.values.shape[1] for block in blocks])
            low, high = (self._final.scores(features + step).values for step in (-reach, reach))
            return self.within(values, slack + np.abs(high - low).max())
        return RowScores(values, slack + inherited)

    def predict(self, scores: RowScores) -> np.ndarray:
        predictions = self._final.predict(scores)
        return predictions if self.classes is None else self.classes.take(predictions)

    def predict_proba(self, scores: RowScores) -> np.ndarray:
        return self._final.predict_proba(scores)

    def decision_function(self, scores: RowScores) -> np.ndarray:
        return self._final.decision_function(scores)

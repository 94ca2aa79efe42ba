"""Direct linear models, naive Bayes on counts, and neural networks.

They match scikit-learn's `X @ coef_.T + intercept_` to within rounding, not bit for bit, since
BLAS adds in an order that depends on the batch. Labels are the same, as near-ties are declined.
"""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.special import expit
from sklearn import discriminant_analysis, linear_model, naive_bayes, neural_network, svm

from foldwise.columns.training import dense
from foldwise.serving.direct.base import DirectModel, RowScores, max_magnitude, normalised, products

_PLAIN = (
    linear_model.LogisticRegression,
    linear_model.RidgeClassifier,
    discriminant_analysis.LinearDiscriminantAnalysis,
    svm.LinearSVC,
    linear_model.LinearRegression,
    linear_model.Ridge,
    linear_model.RidgeCV,
    linear_model.Lasso,
    linear_model.ElasticNet,
    linear_model.BayesianRidge,
    linear_model.HuberRegressor,
    linear_model.QuantileRegressor,
    linear_model.SGDRegressor,
    svm.LinearSVR,
)
_GENERALISED = (
    linear_model.PoissonRegressor,
    linear_model.GammaRegressor,
    linear_model.TweedieRegressor,
)
_ACTIVATIONS: dict[str, Any] = {
    "identity": lambda X: X,
    "relu": lambda X: np.maximum(X, 0, out=X),
    "tanh": np.tanh,
    "logistic": expit,
}


def derive_linear(model: Any) -> DirectModel | None:
    match type(model):
        case kind if kind in _PLAIN:
            return LinearModel(model, model.coef_, model.intercept_)
        case kind if kind in _GENERALISED:
            return _GeneralisedLinear(model, model.coef_, model.intercept_)
        case linear_model.SGDClassifier:
            return _SgdClassifier(model, model.coef_, model.intercept_)
        case naive_bayes.MultinomialNB:
            return LinearModel(model, model.feature_log_prob_, model.class_log_prior_)
        case naive_bayes.ComplementNB:
            return LinearModel(model, model.feature_log_prob_, 0.0)
        case naive_bayes.BernoulliNB if model.binarize is not None:
            return _BernoulliBayes(model)
        case neural_network.MLPClassifier | neural_network.MLPRegressor:
            covered = model.coefs_[0].dtype == np.float64 and model.out_activation_ != "exp"
            return _Network(model) if covered else None
    return None


class _Weights:
    """A row of weights and an intercept for each output."""

    def __init__(self, weights: Any, intercept: Any) -> None:
        self._weights = np.ascontiguousarray(np.atleast_2d(weights), np.float64)
        self._intercept = np.ravel(intercept)
        self._gain = np.abs(self._weights).sum(axis=1).max()
        self._offset = np.abs(self._intercept).max()
        # Errors in its inputs are independent, so they add up as squares do.
        self.error_gain = np.linalg.norm(self._weights, axis=1).max()

    def __call__(self, X: Any) -> tuple[np.ndarray, float]:
        """The weighted sums, and a bound on the total size of any one's terms."""
        if isinstance(X, np.ndarray) or not issparse(X):
            size, sums = max_magnitude(X), products(X, self._weights)
        else:
            size, sums = max_magnitude(X.data), X @ self._weights.T
        sums += self._intercept
        return sums, size * self._gain + self._offset


class LinearModel(DirectModel):
    """Matches a model whose predictions or log-odds are weighted sums."""

    def __init__(self, model: Any, weights: Any, intercept: Any) -> None:
        super().__init__(model)
        self._model, self._layer = model, _Weights(weights, intercept)

    def scores(self, X: Any) -> RowScores:
        return self.rounded(*self._layer(X))


class _GeneralisedLinear(LinearModel):
    """Matches Poisson, gamma and Tweedie regression: the inverse link of a weighted sum."""

    def predict(self, scores: RowScores) -> np.ndarray:
        return self._model._base_loss.link.inverse(scores.values[:, 0])


class _SgdClassifier(LinearModel):
    """Matches `SGDClassifier`, which gives each class a probability against the rest."""

    def predict_proba(self, scores: RowScores) -> np.ndarray:
        huber = self._model.loss == "modified_huber"
        return normalised((scores.values.clip(-1, 1) + 1) / 2 if huber else expit(scores.values))


class _BernoulliBayes(LinearModel):
    """Matches `BernoulliNB`, whose log-likelihood is linear in the binarized features."""

    def __init__(self, model: Any) -> None:
        absent = np.log(1 - np.exp(present := model.feature_log_prob_))
        super().__init__(model, present - absent, model.class_log_prior_ + absent.sum(axis=1))

    def scores(self, X: Any) -> RowScores:
        max_magnitude(X := dense(X))
        return super().scores(np.greater(X, self._model.binarize).astype(np.float64))


class _Network(DirectModel):
    """Matches a multi-layer perceptron. Its scores are its last layer before the activation."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._activation = _ACTIVATIONS[model.activation]
        layers = zip(model.coefs_, model.intercepts_, strict=True)
        self._first, *self._others = (_Weights(weights.T, bias) for weights, bias in layers)

    def scores(self, X: Any) -> RowScores:
        sums, terms = self._first(X)
        for layer in self._others:
            sums, own = layer(self._activation(sums))
            terms = terms * layer.error_gain + own
        return self.rounded(sums, terms)

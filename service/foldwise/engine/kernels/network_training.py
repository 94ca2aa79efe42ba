"""Trains scikit-learn's multi-layer perceptron in place, with the compiled steps in `network.py`.

Matrix products, `tanh`, `exp` and logarithms stay NumPy's and SciPy's, on arrays of the shapes that
scikit-learn gives them, so the weights are the same to the bit on any processor.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial, reduce
from itertools import pairwise
from numbers import Integral
from operator import add
from types import ModuleType
from typing import Any

import numpy as np
from scipy.special import expit, xlogy
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split

from foldwise.engine import sklearn_private as private
from foldwise.engine.fast_paths import FastPathUnavailable

IDENTITY, RELU, TANH, LOGISTIC = range(4)
_ACTIVATIONS = {"identity": IDENTITY, "relu": RELU, "tanh": TANH, "logistic": LOGISTIC}
_EPSILON = np.finfo(np.float64).eps
_AUTO_BATCH = 200


def _softmax(values: np.ndarray, out: np.ndarray) -> None:
    np.exp(values - np.maximum.reduce(values, 1, keepdims=True), out)
    out /= np.add.reduce(out, 1, keepdims=True)


_IN_PLACE: dict[str, Any] = {"tanh": np.tanh, "logistic": expit, "softmax": _softmax}


def covers(params: Mapping[str, Any]) -> bool:
    """Adam and SGD on shuffled batches, with any layers, activation, penalty, rate and stopping."""
    return (
        params["solver"] in ("adam", "sgd")
        and params.get("loss") != "poisson"
        and params["shuffle"]
        and not (params["warm_start"] or params["verbose"])
        and isinstance(params["random_state"], Integral | None)
        and not any(isinstance(value, np.float32) for value in params.values())
    )


class _Layer:
    """One layer's weights, and room for its outputs and gradients."""

    def __init__(self, coef: np.ndarray, intercepts: np.ndarray, batch: int) -> None:
        """Both arrays have the weights first, and then room for the sums of their gradients."""
        self.coef, self.coef_sums, self.flat = coef[0], coef[1], coef[0].ravel()
        self.intercepts, self.intercept_sums = intercepts[:2]
        self.outputs, self.deltas = (np.empty((batch, len(self.intercepts))) for _ in range(2))


class _Passes:
    """The calls that take a batch of so many rows forward and back, bound to their arrays once."""

    def __init__(self, steps: ModuleType, model: Any, layers: list[_Layer], rows: int) -> None:
        self._steps, self._model, self._layers = steps, model, layers
        self.inputs = np.empty((rows, len(layers[0].coef)))
        self._values = [self.inputs, *(layer.outputs[:rows] for layer in layers)]
        self.outputs = self._values[-1]
        self.forward, self.backward = list(self._forward()), list(self._backward())

    def _forward(self) -> Iterator[Callable[[], Any]]:
        model = self._model
        for layer, (inputs, values) in zip(self._layers, pairwise(self._values), strict=True):
            name = model.out_activation_ if values is self.outputs else model.activation
            yield partial(np.matmul, inputs, layer.coef, values)
            yield partial(self._steps.add_intercepts, values, layer.intercepts, name == "relu")
            if name in _IN_PLACE:
                yield partial(_IN_PLACE[name], values, values)

    def _backward(self) -> Iterator[Callable[[], Any]]:
        """They sum the gradients. The outputs must already be errors; other values become so."""
        activation, layers, steps = _ACTIVATIONS[self._model.activation], self._layers, self._steps
        for depth in reversed(range(len(layers))):
            layer, inputs, errors = layers[depth], self._values[depth], self._values[depth + 1]
            single = len(layer.intercepts) == 1
            if single or layer is layers[-1]:  # NumPy adds up a single column pairwise
                yield partial(np.add.reduce, errors, 0, None, layer.intercept_sums)
            yield partial(np.matmul, inputs.T, errors, layer.coef_sums)
            if not depth:
                return
            sums, deltas = layers[depth - 1].intercept_sums, layers[depth - 1].deltas[: len(errors)]
            if single:
                yield partial(
                    steps.pass_back_from_one, inputs, errors, layer.flat, activation, sums
                )
            else:
                yield partial(np.matmul, errors, layer.coef.T, deltas)
                yield partial(steps.pass_back, inputs, deltas, activation, sums)


class NetworkTrainer:
    """What `_fit_stochastic` does for one model, with the same draws from its random state."""

    def __init__(self, steps: ModuleType, model: Any, X: Any, y: Any, weights: Any) -> None:
        self._model, self._stopped = model, False
        X, y, weights = _initialise(model, X, y, weights)
        if not isinstance(X, np.ndarray) or X.dtype != np.float64:
            raise FastPathUnavailable("The network needs a dense matrix in double precision.")
        self._validation = (None, None, None)
        if model.early_stopping:
            (X, y, weights), self._validation = _hold_back(model, X, y, weights)
        self._X, self._y = np.ascontiguousarray(X), np.ascontiguousarray(y, dtype=np.float64)
        self._weights, self._order = weights, np.arange(len(X))
        self._asked_batch = min(_AUTO_BATCH, len(X))
        if model.batch_size != "auto":
            self._asked_batch = int(model.batch_size)
        self._batch = min(self._asked_batch, len(X))
        self._state, arrays = _in_one_array(model.coefs_ + model.intercepts_)
        penalised = np.arange(self._state.shape[1]) < sum(coef.size for coef in model.coefs_)
        self._alphas = penalised * float(model.alpha)
        pairs = zip(arrays[: len(model.coefs_)], arrays[len(model.coefs_) :], strict=True)
        self._layers = [_Layer(coef, intercepts, self._batch) for coef, intercepts in pairs]
        self._sizes = np.diff([*range(0, len(X), self._batch), len(X)])  # of an epoch's batches
        self._passes = {
            n: _Passes(steps, model, self._layers, n) for n in set(self._sizes.tolist())
        }
        model._optimizer, constants = _optimizer_of(model, arrays)
        self._constants = np.array(constants, dtype=np.float64)
        self._step = steps.adam_step if model.solver == "adam" else steps.momentum_step

    def train(self, epochs: int) -> Any:
        """The model as `fit` leaves it with this `max_iter`. A later call goes on from there."""
        model = self._model
        if self._asked_batch > self._batch:
            message = "Got `batch_size` less than 1 or larger than sample size."
            warnings.warn(f"{message} It is going to be clipped", stacklevel=1)
        while model.n_iter_ < epochs and not self._stopped:
            self._end_epoch(self._run_epoch())
        if not self._stopped:
            message = f"Stochastic Optimizer: Maximum iterations ({epochs}) reached"
            message += " and the optimization hasn't converged yet."
            warnings.warn(message, ConvergenceWarning, stacklevel=1)
        if not np.isfinite(self._state[0]).all():
            raise FastPathUnavailable("The weights overflow.")
        if model.early_stopping:
            model.coefs_, model.intercepts_ = model._best_coefs, model._best_intercepts
        return model

    def _end_epoch(self, loss: float) -> None:
        model = self._model
        model.coefs_ = [layer.coef for layer in self._layers]
        model.intercepts_ = [layer.intercepts for layer in self._layers]
        model.n_iter_, model.t_, model.loss_ = model.n_iter_ + 1, model.t_ + len(self._X), loss
        model.loss_curve_.append(loss)
        model._update_no_improvement_count(model.early_stopping, *self._validation)
        model._optimizer.iteration_ends(model.t_)
        if model._no_improvement_count > model.n_iter_no_change:
            self._stopped = model._optimizer.trigger_stopping("", False)
            if not self._stopped:
                model._no_improvement_count = 0

    def _run_epoch(self) -> float:
        """Pass once over the rows, and give the loss."""
        rows = len(self._X)
        # As `sklearn.utils.shuffle`, applied to the previous epoch's order.
        order = self._order = self._order[self._model._random_state.permutation(rows)]
        y, predicted = self._y.take(order, axis=0), np.empty_like(self._y)
        weights = None if self._weights is None else self._weights[order, None]
        totals, norms = [], []
        for start in range(0, rows, self._batch):
            batch = slice(start, start + self._batch)
            passes = self._passes[size := min(self._batch, rows - start)]
            self._X.take(order[batch], 0, passes.inputs, "clip")  # which writes with no buffer
            for call in passes.forward:
                call()
            predicted[batch] = outputs = passes.outputs
            outputs -= y[batch]
            total = float(size)
            if weights is not None:
                outputs *= weights[batch]
                if not (total := float(weights[batch].sum())):
                    raise FastPathUnavailable("A batch has no weight.")
            totals.append(total)
            norms.append(reduce(add, [layer.flat.dot(layer.flat) for layer in self._layers]))
            for call in passes.backward:
                call()
            self._update(total)
        return self._loss(y, predicted, weights, np.array(totals), np.array(norms))

    def _update(self, total: float) -> None:
        state = self._model._optimizer
        if self._model.solver == "adam":
            state.t += 1
            unbiased = state.learning_rate_init * np.sqrt(1 - state.beta_2**state.t)
            state.learning_rate = unbiased / (1 - state.beta_1**state.t)
        self._step(self._state, self._alphas, total, float(state.learning_rate), self._constants)

    def _loss(self, y: Any, predicted: Any, weights: Any, totals: Any, norms: Any) -> float:
        """The mean of the batches' penalised losses, all worked out at once in the stock order."""
        kind = self._model.out_activation_
        if kind == "identity":
            terms = (y - predicted) ** 2
        else:
            chances = predicted.clip(_EPSILON, 1 - _EPSILON)
            terms = xlogy(y, chances)
            if kind == "logistic":
                terms += xlogy(1 - y, 1 - chances)
        if weights is not None:
            terms *= weights
        (rows, width), batch = y.shape, self._batch
        whole, sums = rows - rows % batch, np.empty((len(totals), width))
        np.add.reduce(terms[:whole].reshape(-1, batch, width), axis=1, out=sums[: rows // batch])
        if whole < rows:
            np.add.reduce(terms[whole:], axis=0, out=sums[-1])
        means = np.add.reduce(sums / totals[:, None], 1)
        losses = 0.5 * (means / width) if kind == "identity" else -means
        losses += 0.5 * self._model.alpha * norms / totals
        return (losses * self._sizes).cumsum()[-1] / rows


def _initialise(model: Any, X: Any, y: Any, weights: Any) -> Any:
    """Let `fit` check the input and draw the first weights. Gives what it would train on."""
    given: list[Any] = []
    model._fit_stochastic = lambda *arguments: given.extend(arguments[:3])
    try:
        model.fit(X, y, sample_weight=weights)
    finally:
        del model._fit_stochastic
    return given


def _hold_back(model: Any, X: Any, y: Any, weights: Any) -> tuple[Any, Any]:
    """The rows to train on, and those that decide when to stop."""
    classifies = is_classifier(model)
    trained, held = train_test_split(
        np.arange(len(X)),
        test_size=model.validation_fraction,
        random_state=model._random_state,
        stratify=y if classifies and model.n_outputs_ == 1 else None,
    )
    if len(held) < 2:
        raise FastPathUnavailable("Early stopping needs two rows to score.")
    truth = model._label_binarizer.inverse_transform(y[held]) if classifies else y[held]
    own = (None, None) if weights is None else (weights[trained], weights[held])
    return (X[trained], y[trained], own[0]), (X[held], truth, own[1])


def _in_one_array(weights: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """All the weights in a row, so that one call moves them, above three rows of zeros.

    Also gives each array's part of those four rows, in its own shape.
    """
    state = np.zeros((4, sum(each.size for each in weights)))
    state[0] = np.concatenate([each.ravel() for each in weights])
    parts = np.split(state, np.cumsum([each.size for each in weights])[:-1], axis=1)
    return state, [part.reshape(4, *own.shape) for part, own in zip(parts, weights, strict=True)]


def _optimizer_of(model: Any, arrays: list[np.ndarray]) -> tuple[Any, list[float]]:
    """The stock optimizer, which `partial_fit` can go on with, and its constants.

    Its running averages are the last two rows of `_in_one_array`'s parts.
    """
    start = model.coefs_ + model.intercepts_, model.learning_rate_init
    if model.solver == "adam":
        adam = private.AdamOptimizer(*start, model.beta_1, model.beta_2, model.epsilon)
        adam.ms, adam.vs = ([each[row] for each in arrays] for row in (2, 3))
        return adam, [adam.beta_1, adam.beta_2, adam.epsilon]
    descent = private.SGDOptimizer(
        *start, model.learning_rate, model.momentum, model.nesterovs_momentum, model.power_t
    )
    descent.velocities = [each[2] for each in arrays]
    return descent, [descent.momentum, descent.nesterov]

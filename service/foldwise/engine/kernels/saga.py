"""SAG and SAGA (Schmidt, Le Roux and Bach, 2017; Defazio, Bach and Lacoste-Julien, 2014) for
logistic regression, with the draws and roundings of scikit-learn's `sag64`.

That puts off each weight's update until a row needs it. A dense row needs them all, so here each
step is one pass over the columns, on vectors. `sweeps/logistic.py` lists what is covered.
"""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.utils.extmath import row_norms

from foldwise.engine import sklearn_private as private
from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.kernels.intrinsics import pointer
from foldwise.engine.kernels.jit import entry_point, inlined
from foldwise.engine.kernels.sampling import sklearn_draw

_LEAST_SCALE = 1e-9


class _SagaParameters(NamedTuple):
    """The penalties are for each row."""

    step: float
    l2: float
    l1: float
    tol: float
    max_iter: int
    fit_intercept: bool
    is_saga: bool


class _SagaState(NamedTuple):
    """With two classes there is one output, and otherwise one for each class."""

    weights: np.ndarray  # for each output; during an epoch, to be multiplied by a common scale
    intercepts: np.ndarray
    sums: np.ndarray  # of every row's latest gradient; the last column is the intercept's
    latest: np.ndarray  # for each row, the slopes of its loss when it was last drawn
    slopes: np.ndarray
    earlier: np.ndarray  # the weights an epoch ago
    seen: np.ndarray
    random: np.ndarray


def solve(model: Any, X: np.ndarray, codes: np.ndarray, weights: np.ndarray | None) -> None:
    """Write the solution into a model that has been fitted on these rows for no epochs."""
    (rows, width), outputs = X.shape, len(model.coef_)
    ratio = {"l1": 1, "l2": 0}.get(model.penalty, model.l1_ratio)
    l2, l1 = (float(1.0 / model.C * share) / rows for share in (1 - ratio, ratio))
    kind = bool(model.fit_intercept), model.solver == "saga"
    step = private.get_auto_step_size(row_norms(X, True).max(), l2, "log", kind[0], rows, kind[1])
    params = _SagaParameters(float(step), l2, l1, float(model.tol), int(model.max_iter), *kind)
    state = _SagaState(
        weights=np.zeros((outputs, width)),
        intercepts=np.zeros(outputs),
        sums=np.zeros((outputs, width + 1)),
        latest=np.zeros((rows, outputs)),
        slopes=np.zeros(outputs),
        earlier=np.zeros((outputs, width)),
        seen=np.zeros(rows, dtype=bool),
        random=np.random.RandomState(model.random_state).randint(1, 2**31 - 1, size=1),
    )
    X = X.view()
    X.flags.writeable = False  # so that Numba needs one compiled form
    epochs = _descend(X, codes, np.ones(rows) if weights is None else weights, params, state)
    if not (epochs and np.isfinite(state.weights).all() and np.isfinite(state.intercepts).all()):
        raise FastPathUnavailable("The weights overflow, or are rescaled twice in a row.")
    model.coef_[:], model.intercept_[:], model.n_iter_[:] = state.weights, state.intercepts, epochs
    if epochs == model.max_iter:
        message = "The max_iter was reached which means the coef_ did not converge"
        warnings.warn(message, ConvergenceWarning, stacklevel=1)


def self_check() -> None:
    """Raise unless tiny models of each kind get scikit-learn's weights."""
    X = np.random.default_rng(0).normal(size=(30, 5))
    ranks = X.sum(axis=1).argsort().argsort()
    for solver, ratio, classes in (("saga", 0.5, 2), ("saga", 1, 3), ("sag", 0, 2)):
        stock = LogisticRegression(solver=solver, l1_ratio=ratio, max_iter=4, random_state=0)
        found = clone(stock).set_params(max_iter=0).fit(X, ranks % classes)
        solve(found.set_params(max_iter=4), X, ranks % classes, None)
        stock.fit(X, ranks % classes)
        if not all(np.array_equal(vars(found)[n], vars(stock)[n]) for n in ("coef_", "intercept_")):
            raise RuntimeError("The weights differ from scikit-learn's.")


@inlined
def _differentiate(row: Any, label: int, weight: float, scale: float, state: Any) -> None:
    """Fill in the slopes of one row's loss, as scikit-learn's `cy_gradient` gives them."""
    slopes, (outputs, width) = pointer(state.slopes), state.weights.shape
    largest, total = -np.inf, 0.0
    for k in range(outputs):
        product, weights = 0.0, pointer(state.weights[k])
        for column in range(width):
            product += weights[column] * row[column]
        slopes[k] = scale * product + state.intercepts[k]
        largest = max(largest, slopes[k])
    if outputs == 1:
        odds = math.exp(-largest if largest > -37 else largest)
        slope = ((1 - label) - label * odds) / (1 + odds) if largest > -37 else odds - label
        slopes[0] = slope * weight
        return
    for k in range(outputs):
        slopes[k] = math.exp(slopes[k] - largest)
        total += slopes[k]
    for k in range(outputs):
        slopes[k] = (slopes[k] / total - (label == k)) * weight


@inlined
def _step(
    row: Any, k: int, change: float, seen: int, scale: float, moves: Any, params: Any, state: Any
) -> None:
    """Move one output's weights, given how much the row's slope has changed."""
    weights, sums, width = pointer(state.weights[k]), pointer(state.sums[k]), state.weights.shape[1]
    step, unseen, (rate, shrinkage) = params.step, 1 - 1.0 / seen, moves
    is_saga, has_l1 = params.is_saga, params.l1 > 0
    for column in range(width):
        correction, value = row[column] * change, weights[column]
        value -= correction * step * unseen / scale if is_saga else 0.0
        sums[column] = total = sums[column] + correction
        value -= rate * total
        up, down = value - shrinkage, -value - shrinkage
        weights[column] = (up if up > 0 else 0.0) - (down if down > 0 else 0.0) if has_l1 else value
    if params.fit_intercept:
        sums[width] += change
        correction = change * (step * unseen) if is_saga else 0.0
        state.intercepts[k] -= step * sums[width] / seen + correction


@inlined
def _rescale(weights: Any, scale: float) -> None:
    for k, column in np.ndindex(weights.shape):
        weights[k, column] *= scale


@entry_point
def _descend(X: Any, codes: Any, weights: Any, params: Any, state: Any) -> int:
    """Gives the number of epochs, or 0 for a case that is left to scikit-learn."""
    seen = 0
    for epoch in range(params.max_iter):
        # scikit-learn takes each step's sizes as differences of running sums, which rounds them.
        scale, rates, shrinkages = 1.0, 0.0, 0.0
        for draw in range(len(X)):
            at = sklearn_draw(state.random, 0, len(X))
            seen, state.seen[at] = seen + (not state.seen[at]), True
            _differentiate(pointer(X[at]), codes[at], weights[at], scale, state)
            scale *= 1.0 - params.step * params.l2
            before = rates, shrinkages
            rates += params.step / (scale * seen)
            shrinkages += params.step * params.l1 / scale
            moves = rates - before[0], shrinkages - before[1]
            for k in range(len(state.slopes)):
                change, state.latest[at, k] = state.slopes[k] - state.latest[at, k], state.slopes[k]
                _step(pointer(X[at]), k, change, seen, scale, moves, params, state)
            if scale < _LEAST_SCALE:
                if draw == len(X) - 1 and params.l1 > 0:
                    return 0
                _rescale(state.weights, scale)
                scale, rates, shrinkages = 1.0, 0.0, 0.0
        _rescale(state.weights, scale)
        largest = largest_change = 0.0
        for place in np.ndindex(state.weights.shape):
            weight = state.weights[place]
            largest = max(largest, abs(weight))
            largest_change = max(largest_change, abs(weight - state.earlier[place]))
            state.earlier[place] = weight
        if largest_change / largest <= params.tol or largest == largest_change == 0:
            return epoch + 1
    return params.max_iter

"""Fits `SVC` and `SVR` with the compiled solver in `svm.py`, in the place of libsvm."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from types import ModuleType
from typing import Any

import numpy as np

from foldwise.engine.fast_paths import FastPathUnavailable

FIELDS = 9
(
    COEF,  # a variable's dual coefficient, signed as its label is
    LOW,  # its bounds, of which one is zero
    HIGH,
    SLOPE,  # how fast the objective improves as the coefficient rises
    START,  # the slope when all coefficients are zero
    DIAGONAL,  # its row's kernel with itself, which libsvm keeps in double precision
    IF_CAN_RISE,  # 0, or minus infinity at that bound
    IF_CAN_FALL,
    POSITION,  # where it stood before shrinking moved it
) = range(FIELDS)

_CACHED_VALUES = 1 << 18
_LARGEST_C = 1e30  # far below where a slope could overflow

Solution = tuple[np.ndarray, float, int]  # the coefficients, the intercept and the steps taken
Solver = Callable[[np.ndarray, np.ndarray, np.ndarray], Solution]


def covers(model: Any) -> bool:
    """`SVC` and `SVR`, with any usual `C`, `epsilon`, `tol`, `shrinking`, classes and weights."""
    return type(model).__name__ in ("SVC", "SVR") and model.C < _LARGEST_C


def fit_on_matrix(
    compiled: ModuleType, matrix: Any, diagonal: Any, model: Any, X: Any, y: Any, weights: Any
) -> Any:
    """The model as its `fit` leaves it, given the kernel among the rows in single precision."""
    solve = partial(_solve, compiled, matrix, diagonal, model)
    model._dense_fit = partial(_set_solution, solve, model)  # `fit` does all that is around it
    try:
        return model.fit(X, y, sample_weight=weights)
    finally:
        del model._dense_fit


def _set_solution(
    solve: Solver, model: Any, X: Any, y: Any, weights: Any, *_: Any, **__: Any
) -> None:
    """Set the attributes that scikit-learn takes from libsvm."""
    weights = weights if len(weights) else np.ones(len(y))
    layout = _classify if hasattr(model, "classes_") else _regress
    support, counts, model.dual_coef_, solutions = layout(solve, model, y, weights)
    model.support_, model.support_vectors_ = support.astype(np.int32), X[support]
    model._n_support = np.array(counts, dtype=np.int32)
    model.intercept_ = np.array([intercept for _, intercept, _ in solutions])
    model._num_iter = np.array([steps for _, _, steps in solutions], dtype=np.int32)
    model._probA, model._probB, model.fit_status_ = np.empty(0), np.empty(0), 0


def _classify(solve: Solver, model: Any, y: np.ndarray, weights: np.ndarray) -> tuple[Any, ...]:
    """One against one. A row has a coefficient for each other class, and classes go in order."""
    members = [np.flatnonzero(y == code) for code in range(len(model.classes_))]
    limits = weights * (float(model.C) * model.class_weight_)[y.astype(np.intp)]
    coef, solutions = np.zeros((len(members) - 1, len(y))), []
    for i, j in combinations(range(len(members)), 2):
        rows = np.concatenate([members[i], members[j]])
        signs = np.where(y[rows] == i, 1.0, -1.0)
        solutions.append(solve(rows, signs * limits[rows], signs))
        coef[j - 1, members[i]], coef[i, members[j]] = np.split(solutions[-1][0], [len(members[i])])
    used: Any = coef.any(axis=0)
    kept = [own[used[own]] for own in members]
    support = np.concatenate(kept)
    return support, [len(own) for own in kept], coef.take(support, axis=1), solutions


def _regress(solve: Solver, model: Any, y: np.ndarray, weights: np.ndarray) -> tuple[Any, ...]:
    """Each row has two variables, one for either side of the tube."""
    limits, width = weights * float(model.C), float(model.epsilon)
    rows = np.tile(np.arange(len(y)), 2)
    solution = solve(rows, np.r_[limits, -limits], np.r_[y - width, y + width])
    coef = np.add(*np.split(solution[0], 2))
    support = np.flatnonzero(coef)
    return support, [len(support)] * 2, coef[None, support], [solution]


def _solve(
    compiled: ModuleType, matrix: Any, diagonal: Any, model: Any, rows: Any, limits: Any, start: Any
) -> Solution:
    """Solve for variables on these rows, each between zero and its signed limit."""
    if not np.all(limits):
        raise FastPathUnavailable("libsvm leaves out a class of no weight.")
    count = len(rows)
    state = np.zeros((FIELDS, count))
    state[LOW], state[HIGH] = np.minimum(limits, 0), np.maximum(limits, 0)
    state[SLOPE] = state[START] = start
    state[DIAGONAL], state[POSITION] = diagonal[rows], np.arange(count)
    state[IF_CAN_RISE, limits < 0] = state[IF_CAN_FALL, limits > 0] = -np.inf
    room = (
        np.zeros(len(matrix)),
        np.empty(count, dtype=np.int64),
        np.empty(max(_CACHED_VALUES, 2 * count), dtype=np.float32),
        np.empty(count + 1, dtype=np.int64),
    )
    tol, shrinking = float(model.tol), bool(model.shrinking)
    steps = compiled.solve(matrix, state, rows.astype(np.uint32), tol, shrinking, room)
    return state[COEF, state[POSITION].argsort()], _intercept(state), steps


def _intercept(state: np.ndarray) -> float:
    """The free variables' mean slope, summed in libsvm's order; with none, the gap's middle."""
    slope, rises, falls = state[SLOPE], state[IF_CAN_RISE] == 0, state[IF_CAN_FALL] == 0
    if len(free := slope[rises & falls]):
        return np.cumsum(free)[-1] / len(free)
    return (slope[rises].max(initial=-np.inf) + slope[falls].min(initial=np.inf)) / 2

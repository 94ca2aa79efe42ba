"""Solves an SVM's dual problem on a kernel matrix, by the very steps that libsvm takes.

It follows sequential minimal optimisation with second-order selection of each pair (Fan, Chen and
Lin, 2005) and libsvm's shrinking (Chang and Lin, 2011). Each variable is multiplied by its label's
sign, which changes no rounding and leaves loops without branches, so they run on vectors.
`svm_training.py` calls it, and lists what is covered.
"""

import math
import sys
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.svm import SVC, SVR

from foldwise.engine.kernels.intrinsics import offset, pointer
from foldwise.engine.kernels.jit import entry_point, inlined
from foldwise.engine.kernels.svm_training import (
    COEF,
    DIAGONAL,
    FIELDS,
    HIGH,
    IF_CAN_FALL,
    IF_CAN_RISE,
    LOW,
    SLOPE,
    START,
    fit_on_matrix,
)

_BLOCK = 128  # variables whose greatest value is found at once
_TAU = 1e-12  # libsvm's stand-in for a curvature that is not positive
_SHRINK_EVERY = 1000
_MAGNITUDE, _LEAST = 2**63 - 1, -(2**63)

_ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number, which the low bits then hold
_LN2_HIGH = round(math.log(2) * 2**32) / 2**32  # its whole multiples are exact
_LN2_LOW = -4.2009150726810846e-11  # the rest of log(2)
_EVEN = tuple(1 / math.factorial(n) for n in range(12, -1, -2))
_ODD = tuple(1 / math.factorial(n) for n in range(13, 0, -2))


@entry_point
def gaussian(products: Any, left: Any, right: Any, gamma: float, floor: float) -> None:
    """Turn inner products into rbf values, by a series that is within 4 units in the last place."""
    for row in range(products.shape[0]):
        length = left[row]
        for column in range(products.shape[1]):
            x = -gamma * (length + right[column] - 2 * products[row, column])
            x = floor if x < floor else -floor if x > -floor else x
            rounded = x * (1 / math.log(2)) + _ROUNDER
            twos = rounded - _ROUNDER
            rest = x - twos * _LN2_HIGH - twos * _LN2_LOW
            square, even, odd = rest * rest, _EVEN[0], _ODD[0]
            for term in range(1, len(_EVEN)):
                even, odd = even * square + _EVEN[term], odd * square + _ODD[term]
            power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
            products[row, column] = (even + rest * odd) * power


@inlined
def _rank(value: float) -> Any:
    """An integer that sorts as the value does. Compilers vectorise the maximum of integers."""
    bits = np.float64(value).view(np.int64)
    return bits ^ _MAGNITUDE if bits < 0 else bits


@inlined
def _last_greatest(ranks: Any, count: int) -> int:
    """libsvm settles every tie in favour of the later variable."""
    best, found = _LEAST, 0
    for start in range(0, count, _BLOCK):
        block, greatest = offset(ranks, start), _LEAST
        for at in range(min(_BLOCK, count - start)):
            greatest = max(greatest, block[at])
        if greatest >= best:
            best, found = greatest, min(start + _BLOCK, count) - 1
    while ranks[found] != best:
        found -= 1
    return found


@inlined
def _field(state: Any, number: int) -> Any:
    return offset(pointer(state), number * state.shape[1])


@inlined
def _matrix_row(matrix: Any, row: int) -> Any:
    return offset(pointer(matrix), np.int64(row) * matrix.shape[1])


@inlined
def _active_row(matrix: Any, rows: Any, at: int, active: int, cache: Any, places: Any) -> Any:
    """A variable's kernel with the active ones. The last of `places` is the cache's used length."""
    if places[at] < 0:
        places[at], places[-1] = places[-1], places[-1] + active
        source, index = _matrix_row(matrix, rows[at]), pointer(rows)
        target = offset(pointer(cache), places[at])
        for other in range(active):
            target[other] = source[np.int64(index[other])]
    return offset(pointer(cache), places[at])


@inlined
def _curvature(own: float, other: float, between: float) -> float:
    curvature = own + other - 2 * np.float64(between)
    return curvature if curvature > 0 else _TAU


@inlined
def _partner(state: Any, i: int, kernel: Any, active: int, tol: float, ranks: Any) -> int:
    """The variable to lower for the most gain as `i` rises, or -1 if no gap reaches `tol`."""
    slope, can_fall = _field(state, SLOPE), _field(state, IF_CAN_FALL)
    diagonal = _field(state, DIAGONAL)
    top, own, violations = slope[i] + state[IF_CAN_RISE, i], diagonal[i], 0
    for at in range(active):
        gap = top - slope[at] + can_fall[at]
        gain = gap * gap / _curvature(own, diagonal[at], kernel[at])
        ranks[at] = np.float64(gain).view(np.int64) if gap > 0 else -1
        violations += gap >= tol
    return _last_greatest(ranks, active) if violations else -1


@inlined
def _clip(a: float, b: float, total: float, high: float, low: float, by_a: bool) -> Any:
    """Keep `a` at most `high`, or else `b` at least `low`, without changing their total."""
    if by_a:
        return (high, total - high) if a > high else (a, b)
    return (total - low, low) if b < low else (a, b)


@inlined
def _step(state: Any, i: int, j: int, between: float) -> Any:
    """The pair's new coefficients. libsvm's bounds are tried in its order, with `i` as positive."""
    sign = 1.0 if state[HIGH, i] > 0 else -1.0
    a, b = sign * state[COEF, i], sign * state[COEF, j]
    a_high, b_end = state[HIGH, i] - state[LOW, i], sign * (state[HIGH, j] + state[LOW, j])
    curvature = _curvature(state[DIAGONAL, i], state[DIAGONAL, j], between)
    move, total = sign * (state[SLOPE, i] - state[SLOPE, j]) / curvature, a + b
    a, b = a + move, b - move
    if b_end > 0:
        a, b = _clip(a, b, total, a_high, 0.0, total > a_high)
        b, a = _clip(b, a, total, b_end, 0.0, total > b_end)
    else:
        b, a = _clip(b, a, total, 0.0, 0.0, total > 0)
        a, b = _clip(a, b, total, a_high, b_end, total > a_high + b_end)
    return sign * a, sign * b


@inlined
def _set_coef(state: Any, at: int, coef: float, whole_row: Any, bounded: Any) -> None:
    """Set a coefficient, and keep `bounded` as what those at their limit add to each slope."""
    limit = state[HIGH, at] + state[LOW, at]
    was, now = abs(state[COEF, at]) >= abs(limit), abs(coef) >= abs(limit)
    state[COEF, at] = coef
    state[IF_CAN_RISE, at] = 0.0 if coef < state[HIGH, at] else -math.inf
    state[IF_CAN_FALL, at] = 0.0 if coef > state[LOW, at] else -math.inf
    if was != now:
        change, sums = -limit if now else limit, pointer(bounded)
        for row in range(len(bounded)):
            sums[row] += change * whole_row[row]


@inlined
def _restore_slopes(matrix: Any, state: Any, rows: Any, active: int, bounded: Any) -> None:
    """Work out afresh the slopes of the variables that were set aside."""
    slope, index = _field(state, SLOPE), pointer(rows)
    for at in range(active, len(rows)):
        slope[at] = bounded[index[at]] + state[START, at]
    for free in range(active):
        if state[LOW, free] < state[COEF, free] < state[HIGH, free]:
            coef, kernel = state[COEF, free], _matrix_row(matrix, index[free])
            for at in range(active, len(rows)):
                slope[at] -= coef * kernel[np.int64(index[at])]


@inlined
def _extremes(state: Any, active: int) -> Any:
    """The greatest slope that can rise, and the least that can fall."""
    top, bottom = -math.inf, math.inf
    for at in range(active):
        top = max(top, state[SLOPE, at] + state[IF_CAN_RISE, at])
        bottom = min(bottom, state[SLOPE, at] - state[IF_CAN_FALL, at])
    return top, bottom


@inlined
def _is_settled(state: Any, at: int, top: float, bottom: float) -> bool:
    if state[IF_CAN_RISE, at] < 0:
        return state[SLOPE, at] > top
    return state[IF_CAN_FALL, at] < 0 and state[SLOPE, at] < bottom


@inlined
def _shrink(state: Any, rows: Any, active: int, top: float, bottom: float) -> int:
    """Swap each settled variable with the last that is not, and give the number still active."""
    at = 0
    while at < active:
        if _is_settled(state, at, top, bottom):
            active -= 1
            while active > at and _is_settled(state, active, top, bottom):
                active -= 1
            rows[at], rows[active] = rows[active], rows[at]
            for field in range(FIELDS):
                state[field, at], state[field, active] = state[field, active], state[field, at]
        at += 1
    return active


@entry_point
def solve(matrix: Any, state: Any, rows: Any, tol: float, shrinking: bool, room: Any) -> int:
    """Optimise `state`, whose columns are reordered with `rows`. Gives the number of steps."""
    bounded, all_ranks, cache, places = room
    slope, can_rise, ranks = _field(state, SLOPE), _field(state, IF_CAN_RISE), pointer(all_ranks)
    count = active = len(rows)
    steps, countdown = 0, min(count, _SHRINK_EVERY) + 1
    nearly_done, rechecking, stale = False, False, True
    while True:
        countdown -= not rechecking
        if countdown == 0:
            countdown = min(count, _SHRINK_EVERY)
            if shrinking:
                top, bottom = _extremes(state, active)
                if not nearly_done and top - bottom <= tol * 10:
                    _restore_slopes(matrix, state, rows, active, bounded)
                    nearly_done, active = True, count
                active, stale = _shrink(state, rows, active, top, bottom), True
        if stale or places[-1] + 2 * active > len(cache):
            places[:] = -1
            places[-1], stale = 0, False
            for at in range(active):
                ranks[at] = _rank(slope[at] + can_rise[at])
        i = _last_greatest(ranks, active) if active else 0
        first = _active_row(matrix, rows, i, active, cache, places)
        j = _partner(state, i, first, active, tol, ranks)
        if j < 0:
            if active == count:
                return steps
            _restore_slopes(matrix, state, rows, active, bounded)
            active, rechecking, stale = count, True, True
            continue
        if rechecking:
            countdown, rechecking = 1, False
        steps += 1
        second = _active_row(matrix, rows, j, active, cache, places)
        new_i, new_j = _step(state, i, j, first[j])
        change_i, change_j = new_i - state[COEF, i], new_j - state[COEF, j]
        _set_coef(state, i, new_i, _matrix_row(matrix, rows[i]), bounded)
        _set_coef(state, j, new_j, _matrix_row(matrix, rows[j]), bounded)
        for at in range(active):
            value = slope[at] - (first[at] * change_i + second[at] * change_j)
            slope[at], ranks[at] = value, _rank(value + can_rise[at])


def self_check() -> None:
    """Raise unless the rbf values are NumPy's, and tiny SVMs get libsvm's coefficients."""
    X = np.random.default_rng(0).integers(-8, 9, size=(40, 3)) / 4  # whose products are exact
    products, lengths, y = X @ X.T, (X * X).sum(axis=1), X[:, 0] + X[:, 1] ** 2
    gaussian(values := products.copy(), lengths, lengths, 3.0, -700.0)
    same = np.allclose(values, np.exp(-3 * (lengths[:, None] + lengths - 2 * products)), 9e-16, 0)
    matrix, module = products.astype(np.float32), sys.modules[__name__]
    for stock, target in (SVC(kernel="linear", C=9), y.round() % 3), (SVR(kernel="linear"), y):
        found = fit_on_matrix(module, matrix, lengths, clone(stock), X, target, None)
        stock.fit(X, target)
        for name in ("support_", "dual_coef_", "intercept_", "n_iter_"):
            same = same and np.array_equal(getattr(found, name), getattr(stock, name))
    if not same:
        raise RuntimeError("The SVM differs from libsvm's.")

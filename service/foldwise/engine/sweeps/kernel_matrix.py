"""Kernel matrices on which libsvm takes the very steps that it takes on the rows themselves.

libsvm rounds each kernel value to single precision before it uses it. A matrix product differs
from its row-by-row products by a few units in the last place of a double, which changes that
rounding only for the rare value that lies on a boundary. Those, and the diagonal, which it keeps
in double precision, are worked out again in its own way.
"""

import math
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from scipy.linalg.blas import ddot

from foldwise.engine.fast_paths import FastPathUnavailable

_BLOCK = 1 << 15  # values worked on at a time, to stay in the processor's cache
_ROWS_PER_PRODUCT = 256
_EPSILON = np.finfo(np.float64).eps
_UNDERFLOW = -700.0  # `exp` is slow below this, and the result is zero in single precision


@dataclass(frozen=True)
class SvmKernel:
    """One of libsvm's kernel functions, with its parameters."""

    name: str
    gamma: float
    degree: int
    coef0: float
    compiled: ModuleType | None = None  # the `svm` kernel, which has a quicker `exp`

    def of_products(self, products: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Kernel values from inner products, which are used up, and the rows' squared lengths."""
        if self.name == "linear":
            return products
        if self.name == "rbf" and self.compiled:
            self.compiled.gaussian(products, left, right, self.gamma, _UNDERFLOW)
            return products
        if self.name == "rbf":
            values = left[:, None] + right
            values -= 2 * products
            values *= -self.gamma
            return np.exp(np.maximum(values, _UNDERFLOW, out=values), out=values)
        inner = self.gamma * products + self.coef0
        return np.tanh(inner) if self.name == "sigmoid" else _power(inner, self.degree)

    def exactly(self, a: np.ndarray, b: np.ndarray) -> float:
        """One value, by the same calls as libsvm makes."""
        product = ddot(a, b)
        if self.name == "linear":
            return product
        if self.name == "rbf":
            return math.exp(-self.gamma * (ddot(a, a) + ddot(b, b) - 2 * product))
        inner = self.gamma * product + self.coef0
        return math.tanh(inner) if self.name == "sigmoid" else _power(inner, self.degree)

    def diagonal(self, X: np.ndarray) -> np.ndarray:
        """Each row's value with itself."""
        return np.ones(len(X)) if self.name == "rbf" else np.array([self.exactly(x, x) for x in X])

    def slack(self, values: np.ndarray, lengths: np.ndarray, width: int) -> np.ndarray:
        """How far values may be from libsvm's, given the sums of their rows' squared lengths."""
        product = (math.sqrt(width) + 2) * _EPSILON * lengths
        if self.name == "linear":
            return product
        if self.name == "rbf":
            return values * (2 * self.gamma * product + 8 * _EPSILON)
        inner = self.gamma * product + 4 * _EPSILON * (abs(self.coef0) + 1)
        if self.name == "sigmoid":
            return inner
        return self.degree * inner * np.abs(values) ** (1 - 1 / max(self.degree, 1))


def _power(base: Any, times: int) -> Any:
    """By repeated squaring, as libsvm does."""
    result = base * 0.0 + 1.0
    while times:
        if times % 2:
            result = result * base
        base, times = base * base, times // 2
    return result


def squared_lengths(X: np.ndarray) -> np.ndarray:
    """Each row's product with itself."""
    return np.einsum("ij,ij->i", X, X)


def training_kernel(
    kernel: SvmKernel, X: np.ndarray, products: np.ndarray | None, dtype: type = np.float64
) -> np.ndarray:
    """The kernel among the rows of X, from their inner products if those have been kept."""
    rows, lengths = len(X), squared_lengths(X)
    matrix: np.ndarray = np.empty((rows, rows), dtype)
    allowance = rows + rows**2 // 200
    for top in range(0, rows, _ROWS_PER_PRODUCT):
        band, end = slice(top, top + _ROWS_PER_PRODUCT), min(top + _ROWS_PER_PRODUCT, rows)
        for left in range(0, end, _BLOCK // _ROWS_PER_PRODUCT):
            side = slice(left, min(left + _BLOCK // _ROWS_PER_PRODUCT, end))
            inner = X[band] @ X[side].T if products is None else products[band, side].copy()
            values = kernel.of_products(inner, lengths[band], lengths[side])
            slack = kernel.slack(values, lengths[band, None] + lengths[side].max(), X.shape[1])
            on_boundary = (values - slack).astype(np.float32) != (values + slack).astype(np.float32)
            if on_boundary.any():
                allowance -= int(on_boundary.sum())
                if allowance < 0:
                    raise FastPathUnavailable("Too many kernel values hang on their rounding.")
                for i, j in np.argwhere(on_boundary):
                    values[i, j] = kernel.exactly(X[top + i], X[left + j])
            stored: np.ndarray = values.astype(dtype, copy=False)
            matrix[band, side], matrix[side, band] = stored, stored.T
    np.fill_diagonal(matrix, kernel.diagonal(X))
    if not np.isfinite(matrix.sum()):
        raise FastPathUnavailable("The kernel overflows.")
    return matrix


def query_kernel(
    kernel: SvmKernel, query: np.ndarray, X: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel between other rows and X, and the most that each row's values may be off."""
    matrix, slack = query @ X.T, np.empty(len(query))
    left, right = squared_lengths(query), squared_lengths(X)
    step = max(1, _BLOCK // len(X))
    for top in range(0, len(query), step):
        band = slice(top, top + step)
        matrix[band] = kernel.of_products(matrix[band], left[band], right)
        largest = np.abs(matrix[band]).max(axis=1)
        slack[band] = kernel.slack(largest, left[band] + right.max(), X.shape[1])
        slack[band] += 16 * _EPSILON * largest
    return matrix, slack

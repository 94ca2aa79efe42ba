"""Compares a sweep with the installed library on a tiny table, before a process first uses it."""

from functools import cache

import numpy as np
from sklearn.base import is_classifier

from foldwise.engine.capture_warnings import capture_warnings
from foldwise.engine.fast_paths import report_failure
from foldwise.engine.sweeps.base import Fold, Predict, Sweep

_TRAINING_ROWS, _TEST_ROWS = 20, 8
_METHODS = ("predict_proba", "decision_function", "predict")  # the most telling first
_TOLERANCE = 1e-9  # which only SVMs need; their sums are not libsvm's


@cache
def passes_self_check(sweep: Sweep, kind: type) -> bool:
    """Whether the sweep gives this estimator's own predictions. A failure is reported."""
    try:
        with capture_warnings():
            compare_with_library(sweep, kind)
    except Exception as error:
        report_failure(sweep.path, error)
        return False
    return True


def compare_with_library(sweep: Sweep, kind: type) -> None:
    """Raise unless the sweep's answers for its first example, and its refit, are the library's."""
    stock = sweep.examples(kind)[0]
    fold = _tiny_fold(is_classifier(stock))
    expected = fold.predictor(fold.fit(stock))
    method = next(name for name in _METHODS if hasattr(stock, name))
    # `next` raises if the sweep skips the example, so a check cannot pass by doing nothing.
    found = next(predict for at, predict in sweep.run(fold, sweep.examples(kind)) if at == 0)
    _require_equal(found, expected, method)
    if sweep.refits:
        sweep.refit(fold, refitted := sweep.examples(kind)[0])
        _require_equal(fold.predictor(refitted), expected, method)


def _tiny_fold(classifies: bool) -> Fold:
    values = np.random.default_rng(0).normal(size=(_TRAINING_ROWS + _TEST_ROWS, 4))
    X, y = values[:, :3].copy(), values[:_TRAINING_ROWS].sum(axis=1)
    y = (y > np.median(y)).astype(np.intp) if classifies else y
    return Fold(X[:_TRAINING_ROWS], y, None, [X[_TRAINING_ROWS:]], kernel_bytes=2**20)


def _require_equal(found: Predict, expected: Predict, method: str) -> None:
    if not np.allclose(found(method, 0), expected(method, 0), _TOLERANCE, _TOLERANCE):
        raise RuntimeError(f"The sweep's {method} differs from the library's.")

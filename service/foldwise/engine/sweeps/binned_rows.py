"""What the LightGBM and XGBoost sweeps share: binned rows kept for a split, and their answers."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from foldwise.engine.candidates import token
from foldwise.engine.sweeps.base import Fold

T = TypeVar("T")

_KEPT = 4  # copies, each of about a byte for each value


def binned_once(
    fold: Fold, kind: type, params: Mapping[str, Any], free: Collection[str], make: Callable[[], T]
) -> T:
    """What `make` gave on this fold for a model that differed only in the `free` parameters."""
    key = kind, token({name: None if name in free else value for name, value in params.items()})
    kept = fold.memo.setdefault("binned rows", {})
    if key not in kept:
        if len(kept) == _KEPT:
            del kept[next(iter(kept))]
        kept[key] = make()
    return kept[key]


def is_dense_numbers(X: Any) -> bool:
    """Whether the rows are an array or a frame of NumPy's numbers, which kernels can read."""
    types = X.dtypes if isinstance(X, pd.DataFrame) else [type(X) is np.ndarray and X.dtype]
    return all(isinstance(each, np.dtype) and each.kind in "biuf" for each in types)


def answers_from(outputs: np.ndarray, classes: np.ndarray | None, method: str) -> np.ndarray:
    """What a wrapper's `predict` or `predict_proba` makes of its booster's outputs."""
    if classes is None:
        return outputs
    chances = np.vstack([1 - outputs, outputs]).T if outputs.ndim == 1 else outputs
    return classes[chances.argmax(axis=1)] if method == "predict" else chances


def seconds_to_boost(fold: Fold, rounds: int) -> float:
    """About how long either library takes. On few rows, most of that is in scanning the bins."""
    rows, columns = np.shape(fold.X)
    return rounds * columns * (rows + 2_000) / 1.5e8

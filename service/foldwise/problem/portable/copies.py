"""A splitter that keeps identical rows on one side."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd


class CopiesTogether:
    """Splits the distinct rows with another splitter, and sends each copy after its original.

    Identical rows share a value in `groups`.
    """

    def __init__(self, splitter: Any) -> None:
        self.splitter = splitter

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.splitter.get_n_splits(np.unique(groups))

    def split(self, X: Any, y: Any, groups: Any) -> Iterator[tuple[np.ndarray, ...]]:
        copies = pd.Index(groups)
        first = np.flatnonzero(~copies.duplicated())
        for sides in self.splitter.split(first, None if y is None else np.asarray(y)[first]):
            yield tuple(copies.get_indexer_for(copies[first[side]]) for side in sides)

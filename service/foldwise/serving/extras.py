"""What `interval` and `explain` add to a reply, once its predictions are made."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd


class Extra(NamedTuple):
    """One more field of a reply, for some of its rows."""

    name: str
    items: np.ndarray | list[Any]
    """One for each row, as JSON has them."""
    csv_columns: Callable[[], pd.DataFrame]

"""Joins the groups that share identical rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def joined_groups(groups: Any, copies: Any) -> np.ndarray:
    """A number for each row's group, the same for groups that hold copies of one row."""
    codes = pd.factorize(groups, sort=True)[0]
    of_original = pd.Series(codes).groupby(np.asarray(copies)).transform("first").to_numpy()
    links = coo_array((np.ones(len(codes)), (codes, of_original)), shape=(codes.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][codes]

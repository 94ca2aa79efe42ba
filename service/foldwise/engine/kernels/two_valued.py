"""Tallies all the two-valued columns of a node, such as one-hot ones, in one pass over its rows.

Only the rarer value of each is visited. The other's tally is what is left of the node's.
"""

from typing import Any, NamedTuple

import numpy as np

from foldwise.engine.kernels.cart import Ranked
from foldwise.engine.kernels.intrinsics import offset, pointer
from foldwise.engine.kernels.jit import inlined

NOT_LISTED = -1
_COST_OF_AN_ENTRY = 2  # in reads of one row of one column


class RareValues(NamedTuple):
    """For each row, the two-valued columns in which it has the rarer value, as in a CSR matrix."""

    ranks: np.ndarray  # of each column's rarer value, or NOT_LISTED
    columns: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, X: Ranked, max_features: int) -> "RareValues":
        """It lists nothing where a node tries too few columns to repay the pass."""
        width, rows = X.ranks.shape
        listed = np.flatnonzero(np.diff(X.starts) == 2)
        is_high = X.ranks[listed] == 1
        high_is_rare = 2 * np.count_nonzero(is_high, axis=1) <= rows
        is_rare = is_high == high_is_rare[:, None]
        ranks = np.full(width, NOT_LISTED)
        if _COST_OF_AN_ENTRY * np.count_nonzero(is_rare) >= is_rare.size * max_features / width:
            return cls(ranks, np.empty(0, dtype=np.uint32), np.empty(0, dtype=np.int64))
        ranks[listed] = high_is_rare
        row, place = np.divmod(np.flatnonzero(is_rare.T), len(listed))
        return cls(ranks, listed[place].astype(np.uint32), row.searchsorted(np.arange(rows + 1)))


@inlined
def tally_rare(rare: Any, rows: np.ndarray, classes: int, space: Any) -> None:
    """Fill `space.rare_tallies`, by column and class."""
    if not len(rare.starts):
        return
    tallies, columns, starts = (
        pointer(space.rare_tallies),
        pointer(rare.columns),
        pointer(rare.starts),
    )
    for at in range(len(rare.ranks) * classes):
        tallies[at] = 0
    for at in range(len(rows)):
        own, load = offset(tallies, np.int64(space.labels[at])), space.loads[at]
        for entry in range(starts[rows[at]], starts[rows[at] + 1]):
            own[columns[entry] * classes] += load


@inlined
def tally_both(column: int, rank: int, classes: int, space: Any) -> bool:
    """Tally a listed column whose rarer value has this rank. False, with no tally, if constant."""
    rare, whole = offset(pointer(space.rare_tallies), column * classes), pointer(space.whole)
    has_rare = has_common = False
    for label in range(classes):
        has_rare |= rare[label] != 0
        has_common |= rare[label] != whole[label]
    if not (has_rare and has_common):
        return False
    tallies = pointer(space.tallies)
    for label in range(classes):
        tallies[rank * classes + label] = rare[label]
        tallies[(1 - rank) * classes + label] = whole[label] - rare[label]
    space.marks[0], space.marked[0] = 0b11, 1
    return True

"""A typed table."""

from dataclasses import dataclass

import pandas as pd

from foldwise.schemas.common import Notice
from foldwise.schemas.datasets import Column, ReadAs

SAME_FOR_OTHERS = "The same goes for "
"""How a warning starts that names further columns with the doubt of an earlier one."""


@dataclass(frozen=True)
class Table:
    """A DataFrame with its columns' types, and how it was read.

    `frame` has a plain range index, and one dtype for each column type:

    - `number`: int64, or float64 with NaN for missing
    - `category` and `text`: pandas' `str`, with NaN for missing
    - `boolean`: bool, or pandas' `boolean` where values are missing
    - `datetime`: datetime64[us] with no zone, as the column's own clock read

    Until it is stored, a large upload has narrower numbers, and categoricals for repeated text.
    """

    frame: pd.DataFrame
    columns: list[Column]
    read_as: ReadAs
    warnings: list[Notice]

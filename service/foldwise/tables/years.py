"""Decides the century of years that are written with two digits."""

import re
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from foldwise.tables.dates import STAMP

# As in `strptime`, two digits stand for 1969 to 2068 until something says otherwise.
USUAL_LATEST_YEAR = 2068

_BIRTH = re.compile(
    r"birth|born|(?<![a-z])dob(?![a-z])|geb(urt|oren)|naissance|nac(imiento|ido)|nasc|生|рожд",
    re.IGNORECASE,
)


def short_years_after(year: int, texts: pa.Array, moments: pa.Array) -> np.ndarray:
    """Flags the dates after `year` whose text does not spell out their own year."""
    years = _years(moments)
    later = (years > year) & (years <= USUAL_LATEST_YEAR)
    written = texts.filter(later).to_numpy(zero_copy_only=False).astype(str)
    # A zone's offset can move a date into the year before or after the one written.
    spelt = [np.char.find(written, (years[later] + by).astype(str)) >= 0 for by in (-1, 0, 1)]
    later[later] = ~np.any(spelt, axis=0)
    return later


def guess_latest_year(name: str, texts: pa.Array, moments: pa.Array) -> tuple[int, np.ndarray]:
    """The last year that two digits stand for here, and flags for the dates that are in doubt.

    No one is born in the future. Other dates, such as those of expiry, may be a little ahead.
    """
    now = date.today().year
    ahead = short_years_after(now, texts, moments)
    if not ahead.any():
        return USUAL_LATEST_YEAR, ahead
    if _BIRTH.search(name):
        return now, ahead
    years = _years(moments)
    far = ahead & (years > now + 10)
    # Years that run on from the present are to come. Those that lead up to 1969 have been.
    is_past = far.any() and ((years[years > 0] < 1980).any() or years[ahead].min() > now + 10)
    return (now, ahead) if is_past else (USUAL_LATEST_YEAR, far)


def century_earlier(moments: pa.Array, mask: np.ndarray) -> pa.Array:
    """The dates, with those that the mask flags moved back 100 years."""
    stamps = moments.to_numpy(zero_copy_only=False).copy()
    stamps[mask] = pd.DatetimeIndex(stamps[mask]) - pd.DateOffset(years=100)
    return pa.array(stamps, STAMP, from_pandas=True)


def _years(moments: pa.Array) -> np.ndarray:
    """Far below zero where a date is missing."""
    stamps = moments.to_numpy(zero_copy_only=False)
    return stamps.astype("datetime64[Y]").astype(np.int64) + 1970

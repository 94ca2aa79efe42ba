"""Time zones. A column holds its dates as its own clock read, so that hours and days are local."""

import re
from datetime import datetime, tzinfo
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.schemas.datasets import Column
from foldwise.tables.cells import blank_out, flags, matches
from foldwise.tables.dates import STAMP, within_calendar

_ZONE = r"(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?)$"
# The time before it tells an offset from the end of 2024-01-31.
_TIME = r"(?:\d[:.]\d\d|\dt\d+)(?:[.,]\d+)?[ \x{202F}]?(?:[ap]m)? ?(?:z|utc|gmt)?"
_OFFSET = re.compile(r"([+-])(\d\d):?(\d\d)?$")
_MINUTE = np.timedelta64(1, "m")

# Each date's minutes ahead of UTC, with NaN where it states none, and infinity where it is a
# count since 1970, which fixes the moment but not the clock.
Offsets = np.ndarray


def written_offsets(texts: pa.Array, date_format: str | None) -> Offsets:
    """The offsets that these dates end with."""
    before = "" if "%z" in (date_format or "") else _TIME
    ends = pc.utf8_slice_codeunits(blank_out(texts, ~matches(texts, f"(?i){before}{_ZONE}")), -6)
    distinct = pc.dictionary_encode(ends)
    minutes = pa.array(map(_minutes, distinct.dictionary.to_pylist()), pa.float32())
    return minutes.take(distinct.indices).to_numpy(zero_copy_only=False)


def stored_offsets(moments: Any, zone: str) -> Offsets:
    """The offsets of a named zone at these moments in UTC."""
    utc = _to_numpy(moments)
    return (_in_zone(utc, zone) - utc) / _MINUTE


def find_zone(moments: Any, offsets: Offsets) -> dict[str, Any] | None:
    """The `Column` fields for dates with these offsets, or None if they are of several places."""
    zoned = ~np.isnan(offsets) & flags(moments.is_valid())
    distinct = np.unique(offsets[zoned])
    if len(distinct) < 2:
        return {"time_zone": _name(distinct[0]) if distinct[0] else "UTC"} if len(distinct) else {}
    utc = _to_numpy(moments)[zoned]
    changes = np.count_nonzero(np.diff(offsets[zoned][np.argsort(utc, kind="stable")]))
    years = len(np.unique(utc.astype("datetime64[Y]")))
    is_daylight_saving = len(distinct) == 2 and np.ptp(distinct) <= 60 and changes <= 2 * years
    return {"utc_offsets": [_name(one) for one in distinct]} if is_daylight_saving else None


def zone_of(column: Column) -> str | None:
    """The zone that a column's dates are converted to. Release 0.1.0 held them all in UTC."""
    return "UTC" if column.read_by else column.time_zone


def unplaced(offsets: Offsets, column: Column) -> np.ndarray:
    """Flags the dates whose offset says nothing of what the column's clock read."""
    known = [_minutes(one) for one in column.utc_offsets or ()]
    return ~np.isnan(offsets) & ~np.isin(offsets, known) & (zone_of(column) is None)


def on_clock(moments: Any, offsets: Offsets, column: Column) -> Any:
    """Dates as the column's clock read. Those that have an offset are given in UTC."""
    zone, zoned = zone_of(column), ~np.isnan(offsets)
    if zone == "UTC" or not zoned.any():
        return moments
    utc = _to_numpy(moments)
    local = _in_zone(utc, zone) if zone else utc + np.nan_to_num(offsets).astype(int) * _MINUTE
    return within_calendar(pa.array(np.where(zoned, local, utc), STAMP, from_pandas=True))


def moment_on_clock(moment: datetime, column: Column) -> datetime:
    """`on_clock` for one date with an offset. Raises ValueError if that cannot be placed."""
    if zone := zone_of(column):
        moment = moment.astimezone(_tzinfo(zone))
    elif moment.isoformat()[-6:] not in (column.utc_offsets or ()):
        raise ValueError
    return moment.replace(tzinfo=None)


@lru_cache(maxsize=256)
def _tzinfo(zone: str) -> tzinfo:
    return pd.DatetimeTZDtype(tz=zone).tz


def _in_zone(utc: np.ndarray, zone: str) -> np.ndarray:
    # Python cannot find the offset of a date at the very ends of its calendar.
    inner = np.clip(utc, np.datetime64("0001-01-03"), np.datetime64("9999-12-29"))
    local = pd.DatetimeIndex(inner, tz="UTC").tz_convert(_tzinfo(zone)).tz_localize(None)
    return utc + (local.to_numpy() - inner)


def _to_numpy(moments: Any) -> np.ndarray:
    return moments.to_numpy(zero_copy_only=False)


def _minutes(text: str) -> int:
    if not (found := _OFFSET.search(text)):
        return 0
    return int(f"{found[1]}1") * (int(found[2]) * 60 + int(found[3] or 0))


def _name(minutes: float) -> str:
    hours, rest = divmod(abs(int(minutes)), 60)
    return f"{'-' if minutes < 0 else '+'}{hours:02}:{rest:02}"

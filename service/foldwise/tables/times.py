"""Parses times of day, such as 14:35 and 2:35 PM, as hours since midnight."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.tables.cells import blank_out, flags, matches

_SECONDS = r"(?:[:.](?P<second>[0-5]\d(?:[.,]\d+)?))?"
_HALF = r"[ \x{202F}]?(?P<half>[ap])\.? ?m\.?"
_PARTS = rf"(?i)^(?P<hour>\d\d?)(?:[:.h](?P<minute>[0-5]\d){_SECONDS})?(?:{_HALF})?$"
# Without one of these, 14 and 14.35 are plain numbers.
_SIGN_OF_A_TIME = r"(?i)[:hm]|^\d\d?\.\d\d\.\d\d$"

LIKE_A_TIME = r"\d\d?(?:[:h]\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[ap]\.?m\.?)?|\s?[ap]\.?m\.?)$"


def parse_times(texts: pa.Array) -> pa.Array:
    """Hours from 0 to 24, or null where the text is no time of day."""
    found = pc.extract_regex(blank_out(texts, ~matches(texts, _SIGN_OF_A_TIME)), _PARTS)
    *digits, half = found.flatten()
    hour, minute, second = (_number(part) for part in digits)
    is_am, is_pm = matches(half, "[aA]"), matches(half, "[pP]")
    # 14:35 PM says one thing twice, but 14:35 AM says two things.
    sound = flags(found.is_valid()) & ~(is_am & (hour > 12)) & ~(is_pm & (hour > 23))
    hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    hours = (hour * 3600 + minute * 60 + second) / 3600
    return pa.array(hours, mask=~sound | (hours > 24))


def _number(part: pa.Array) -> np.ndarray:
    digits = pc.replace_substring(pc.utf8_lpad(part.fill_null(""), 1, "0"), ",", ".")
    return np.asarray(digits.cast(pa.float64()))

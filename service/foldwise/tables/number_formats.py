"""Spreadsheet number formats that change what a number says: 40% for 0.4, or 00501 for 501.

Formats that only round a number or dress it, as currencies do, leave it the same number.
"""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

_COLOUR_OR_CONDITION = re.compile(r"\[[^\]]*\]")
_TOKEN = re.compile(r'"[^"]*"|[\\_*].|.')
# Excel keeps this many digits, and more would show the error of the multiplication.
_DIGITS = 15


@dataclass(frozen=True)
class NumberFormat:
    """Multiplies a number and adds a sign, or writes its digits into a pattern such as 000-00."""

    scale: float = 1
    sign: str = ""
    pattern: tuple[str | None, ...] = ()  # None stands for a digit

    def apply(self, number: float) -> str | float:
        if not math.isfinite(number):
            return number
        if self.pattern:
            return self._code(number) if isinstance(number, int) and number >= 0 else number
        scaled = Decimal(f"{number * self.scale:.{_DIGITS}g}")
        return f"{scaled:f}{self.sign}" if self.sign else float(scaled)

    def _code(self, number: int) -> str:
        places = self.pattern.count(None)
        digits = str(number).zfill(places)
        spare = len(digits) - places + 1
        pieces = iter([digits[:spare], *digits[spare:]])
        return "".join(next(pieces) if part is None else part for part in self.pattern)


@lru_cache(maxsize=1024)
def parse_format(code: str) -> NumberFormat | None:
    """The format that a code such as `0.0%` stands for, or None if numbers stay as they are."""
    tokens = _TOKEN.findall(_COLOUR_OR_CONDITION.sub("", code[:255]))
    tokens = tokens[: tokens.index(";")] if ";" in tokens else tokens
    tokens = [token for token in tokens if token[0] not in "_*"]
    bare = "".join(token for token in tokens if len(token) == 1)
    texts = [token.strip('"').removeprefix("\\") for token in tokens]
    if not re.search("[0#?]|General", bare) or re.search("(?i)[dhmsy]", bare):
        return None
    thousands = re.search(r"[0#?](,+)(?![,0#?])", bare)
    scale = 100 ** bare.count("%") / 1000 ** (len(thousands[1]) if thousands else 0)
    if scale != 1 or "%" in map(str.strip, texts):
        return NumberFormat(scale, "%" if "%" in map(str.strip, texts) else "")
    if bare.count("0") > 1 and not re.search("[.,#?/Ee]", bare):
        pairs = zip(tokens, texts, strict=True)
        return NumberFormat(pattern=tuple(None if token == "0" else text for token, text in pairs))
    return None

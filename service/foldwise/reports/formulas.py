"""Keeps a spreadsheet from running text as a formula. It imports no heavy library."""

import re
from typing import Any

# What a spreadsheet would run: a sign (in either width) after any blanks. A plain number cannot
# run, nor can signs with nothing to work on, such as `+`, `--` and `+/-`.
_HARMLESS = r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?%?|[-+=@/ ＝＋－＠]+"
_FORMULA = re.compile(rf"(?!({_HARMLESS})\Z)([\t\r\n]|\s*[=+\-@＝＋－＠])")


def escape_formula(value: Any) -> Any:
    """The value, with an apostrophe before it if it is text that would be taken for a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

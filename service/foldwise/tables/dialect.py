"""Finds a text file's separator, and splits its lines into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from foldwise.errors import Invalid
from foldwise.tables.layout import is_typed

# A file's own size is the limit on a cell's.
csv.field_size_limit(2**31 - 1)

# No separator: each line is one cell.
NONE = "\x1f"
SPACES = " "
# Two or more spaces, or a tab, so that a cell can hold single spaces.
GAPS = "  "

# R writes a quote inside a cell with a backslash before it.
_QUOTE = re.compile(r'[\\"]"')
_CELL = {
    SPACES: re.compile(r'"((?:\\"|[^"]|"")*)"(?!\S)|([^ \t\r\n]+)'),
    GAPS: re.compile(r'"((?:[^"]|"")*)"(?!\S)|([^ \t\r\n]+(?: [^ \t\r\n]+)*)'),
}


@dataclass(frozen=True)
class Quoting:
    """The character that encloses a cell, and the one that escapes the next, if any."""

    quote: str | None
    escape: str | None = None


STANDARD = Quoting('"')
BACKSLASH = Quoting('"', "\\")
SINGLE = Quoting("'", "\\")
UNQUOTED = Quoting(None)


def split(
    lines: Iterable[str], separator: str, strict: bool = False, quoting: Quoting = STANDARD
) -> Iterator[list[str]]:
    """The cells of each row. With `strict`, a misplaced quote raises `csv.Error`."""
    if separator in _CELL:
        cells = _CELL[separator].findall
        return ([bare or _QUOTE.sub('"', quoted) for quoted, bare in cells(x)] for x in lines)
    if quoting.escape:
        # A backslash before anything else, as in \N or C:\data, is itself.
        escapes = re.compile(r"\\(.?)", re.DOTALL)
        special = (quoting.quote, quoting.escape, separator, "\r", "\n")
        lines = (escapes.sub(lambda m: m[0] if m[1] in special else "\\" + m[0], x) for x in lines)
    return csv.reader(
        lines,
        delimiter=separator,
        quotechar=quoting.quote,
        quoting=csv.QUOTE_MINIMAL if quoting.quote else csv.QUOTE_NONE,
        escapechar=quoting.escape,
        skipinitialspace=True,
        strict=strict,
    )


def split_checked(lines: Iterable[str], separator: str, quoting: Quoting) -> Iterator[list[str]]:
    """As `split`, but a stray quote cannot swallow the lines after it."""
    taken: list[str] = []

    def take() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    for row, cells in enumerate(split(take(), separator, quoting=quoting), 1):
        if len(taken) > 1 and quoting is STANDARD:
            _check_quotes(taken, separator, row)
        taken.clear()
        yield cells


def _check_quotes(lines: list[str], separator: str, row: int) -> None:
    try:
        list(split([re.sub('" +', '"', line) for line in lines], separator, strict=True))
    except csv.Error:
        raise Invalid(
            f"Row {row} opens a quote that is not closed at the end of its cell. Close it, and "
            'write any quote inside a quoted cell twice: "a ""b"" c".',
            "file",
            row,
        ) from None


def find_separator(lines: list[str]) -> str:
    """The separator that gives the most even rows, and the most cells that are numbers."""
    tries = [_SeparatorGuess.of(lines, separator) for separator in "\t;|,"]
    best = max((one for one in tries if one.is_table), key=lambda one: one.score, default=None)
    if best is None or best.has_runs:
        has_gaps = any("  " in line or "\t" in line for line in lines)
        guesses = (_SeparatorGuess.of(lines, s) for s in ((SPACES, GAPS) if has_gaps else [SPACES]))
        aligned = [one for one in guesses if one.is_table]
        rivals = [one for one in aligned if best is None or one.evenness >= best.evenness]
        best = max([*filter(None, [best]), *rivals], key=lambda one: one.score, default=None)
    return best.separator if best else NONE


@dataclass(frozen=True)
class _SeparatorGuess:
    """How well one separator splits the first lines into a table."""

    separator: str
    rows: list[list[str]]
    width: int
    evenness: float
    coverage: float
    typed: float
    is_prose: bool = False

    @classmethod
    def of(cls, lines: list[str], separator: str) -> "_SeparatorGuess":
        rows = [row for row in split(lines, separator) if len(row) > 1 or "".join(row).strip()]
        widths = Counter(len(row) for row in reversed(rows) if len(row) > 1)
        if not widths:
            return cls(separator, rows, 1, 0, 0, 0)
        width, count = widths.most_common(1)[0]
        lower = rows[len(rows) // 2 :][-20:]
        cells = [cell for row in lower if len(row) > 1 for cell in row[:50] if cell.strip()]
        typed = sum(map(is_typed, cells)) / max(len(cells), 1)
        is_prose = not typed and any(", " in line for line in lines[-20:])
        evenness, coverage = count / len(rows), widths.total() / len(rows)
        return cls(separator, rows, width, evenness, coverage, typed, is_prose)

    @property
    def score(self) -> float:
        return self.coverage + self.evenness + self.typed

    @property
    def is_table(self) -> bool:
        """False for one column whose values happen to hold the separator."""
        if self.width == 1:
            return False
        first = next(row for row in self.rows if len(row) > 1)
        has_names = self.typed > 0 and len(first) == self.width and not any(map(is_typed, first))
        if self.separator == SPACES:
            fits = len(self.rows[0]) >= max(2, self.width - 1) or has_names or self.typed > 0.9
            return fits and self.evenness > 0.5 and self.typed > 0 and not self._is_one_number
        if len(self.rows[0]) > 1:
            return self.coverage >= 0.5 or has_names
        if self.separator == "," and not has_names:
            return self.evenness >= 0.7 and not self.is_prose and not self._is_one_number
        return self.evenness >= 0.5 or (has_names and len(self.rows[-1]) == self.width)

    @property
    def _is_one_number(self) -> bool:
        joined = (self.separator.join(row) for row in self.rows[1:])
        return len(self.rows[0]) == 1 and all(map(is_typed, joined))

    @property
    def has_runs(self) -> bool:
        """Whether cells hold several numbers with spaces between, as aligned columns would."""
        runs = [any(map(_is_run, row[:50])) for row in self.rows[-20:]]
        return 2 * sum(runs) >= len(runs)


def _is_run(cell: str) -> bool:
    return not is_typed(cell) and sum(map(is_typed, cell.split(maxsplit=50))) >= 2

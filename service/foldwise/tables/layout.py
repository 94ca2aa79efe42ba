"""Finds the header and the start of the data in the first rows of a sheet or a delimited file."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from foldwise.errors import Invalid
from foldwise.tables.dates import DATE
from foldwise.tables.headers import PLACEHOLDERS, combined_names, groups
from foldwise.tables.missing import AMONG_VALUES, clean
from foldwise.tables.names import fold, listed, original_positions, tidy_name
from foldwise.tables.numbers import PATTERNS
from foldwise.tables.source import Source, no_rows
from foldwise.tables.times import LIKE_A_TIME

_HEAD_ROWS = 200
# Enough columns to tell a header from data.
_JUDGED = 200
_MOST_TITLES = 60
_TYPED = re.compile(
    "|".join([*PATTERNS.values(), DATE, LIKE_A_TIME, "^(true|false|[+-]?inf)$"]), re.IGNORECASE
)
_UNIT = re.compile(r"[\[(].*[\])]|[%$€£°µ].{0,3}|[kmc]?[gml]|[a-z]+/[a-z]+\d?|usd|eur|years|units?")
_YEAR = re.compile(r"(19|20)\d\d")
_DASHES = re.compile("[-–—=]+")

Row = list[str]


def is_typed(cell: str) -> bool:
    """Whether a cell looks like a number, a date, a time or a boolean."""
    return len(cell) < 60 and bool(_TYPED.match(clean(cell).strip("$€£%−() ")))


def _is_word(cell: str) -> bool:
    return cell not in AMONG_VALUES and not is_typed(cell)


def head_rows(source: Source) -> int:
    """How many rows `find_layout` should be shown."""
    header = source.options.header or ""
    return _HEAD_ROWS + (int(header) if header.isdigit() else 0)


@dataclass(frozen=True)
class Layout:
    """Where a table starts in its file: its `header`, if any, and the first data row, from 0."""

    header: Row | None
    start: int
    width: int
    units_row: int | None


def find_layout(rows: Sequence[Row], source: Source, above: int = 0) -> Layout:
    """The first `above` rows are known to be no part of the table."""
    head = _FirstRows(rows, above, source)
    top, has_header = head.top()
    upper = head.upper_of_two(top, has_header)
    top, has_header = (top, has_header) if upper is None else (upper, True)
    source.read_as.header, source.read_as.header_row = has_header, top + 1 if has_header else None
    if titles := [at + 1 for at in head.rows if at < top]:
        source.read_as.skipped_rows = titles[:100]
        if not (source.options.header or "").isdigit():
            source.warn(
                "title_rows",
                f"The table was taken to start at row {top + 1}, leaving out row {listed(titles)} "
                "above it. If that is wrong, set header to the number of the row with the names.",
                header=None,
            )
    if upper is not None:
        return _two_header_rows(head, upper)
    if has_header:
        header = head.rows[top]
        source.read_as.renamed = header != list(rows[top]) or None
        return Layout(header, top + 1, len(header), head.units_row(top))
    widths = Counter(len(row) for at, row in head.rows.items() if at >= top)
    return Layout(None, top, max(widths.most_common(1)[0][0], len(head.rows[top])), None)


def _two_header_rows(head: "_FirstRows", upper: int) -> Layout:
    names = combined_names(head.rows[upper], head.rows[upper + 1])
    head.source.read_as.header_rows = 2
    head.source.subheaders = dict(zip(map(tidy_name, names), head.rows[upper + 1], strict=False))
    head.source.warn(
        "two_header_rows",
        f"Rows {upper + 1} and {upper + 2} were both read as names, which gives "
        f"{listed(names, 3)}. If row {upper + 2} is data, set skip_rows to none.",
        skip_rows="none",
    )
    # Qualtrics adds a third row, of its own ids.
    has_ids = head.rows.get(upper + 2, [""])[0].startswith('{"ImportId"')
    return Layout(names, upper + 2 + has_ids, len(names), None)


class _FirstRows:
    """The first rows that are not empty, by their position in the file."""

    def __init__(self, rows: Sequence[Row], above: int, source: Source) -> None:
        self.source = source
        cleaned = ((at, [clean(cell) for cell in row]) for at, row in enumerate(rows))
        wanted = ((at, row) for at, row in cleaned if at + 1 not in source.skip_rows)
        self.rows = {at: row for at, row in wanted if at >= above and any(row)}
        if not self.rows:
            raise no_rows()
        self.order = list(self.rows)
        # Titles are at the top, so the lower half shows what the data is like.
        self.body = [self.rows[at] for at in self.order[(len(self.order) + 1) // 2 :]]
        self.used = len({at for row in self.body for at, cell in enumerate(row) if cell})
        self.typed = [at for at in range(_JUDGED) if self._is_typed_column(at)]

    def top(self) -> tuple[int, bool]:
        """The table's first row, and whether it holds names."""
        option = self.source.options.header
        if option and option.isdigit():
            if int(option) - 1 not in self.rows:
                raise Invalid(f"Row {option} is empty. Set header to the row of names.", "header")
            return int(option) - 1, True
        if option != "false" and (named := self._expected_header()) is not None:
            return named, True
        top = self._below_titles(option != "false")
        return top, option == "true" if option else self._has_names(top)

    def upper_of_two(self, top: int, has_header: bool) -> int | None:
        """The first of two header rows, if the row at `top` is one of two."""
        options = self.source.options
        if options.skip_rows or options.header == "false" or self.source.as_first_release:
            return None
        starts = [top] if (options.header or "").isdigit() else [top - 1, top]
        wanted = {fold(column.name) for column in self.source.expect or ()}
        alone = len(wanted.intersection(map(fold, self.rows[top])))
        for at in (at for at in starts if {at, at + 1} <= self.rows.keys()):
            names = combined_names(self.rows[at], self.rows[at + 1])
            together = len(wanted.intersection(map(fold, names)))
            if together != alone:
                is_pair = together > alone and together == len(wanted)
            else:
                is_pair = has_header and (
                    self._completes(at) if at < top else self._has_subheader(at)
                )
            if is_pair:
                return at
        return None

    def _completes(self, at: int) -> bool:
        """Whether a row above the header supplies the names that it lacks or repeats."""
        upper, lower = self.rows[at], self.rows[at + 1]
        filled = list(filter(None, upper))
        if filled == upper[:1] or filled[0].startswith("#") or filled[0].endswith(":"):
            return False
        if any(is_typed(cell) and not _YEAR.fullmatch(cell) for cell in filled):
            return False
        names = list(filter(None, combined_names(upper, lower)))
        # A name that is merged down both rows adds nothing to the lower one.
        own = {below for above, below in zip(upper, lower, strict=False) if above != below}
        return len(set(names)) == len(names) > len(own.union(lower[len(upper) :]) - {""})

    def _has_subheader(self, top: int) -> bool:
        """Whether the row under the header holds words that are foreign to their columns."""
        upper, lower = self.rows[top], self.rows[top + 1][:_JUDGED]
        trained = {(c.name, c.subheader) for c in self.source.expect or () if c.subheader}
        if trained and trained.issubset(zip(map(tidy_name, upper), lower, strict=False)):
            return True
        filled = [at for at, cell in enumerate(lower) if cell and [cell] != upper[at : at + 1]]
        spans = [at for group in groups(upper, lower) if len(group) > 1 for at in group]
        cells = Counter(lower[at] for at in filled if lower[at] not in AMONG_VALUES)
        are_years = spans and all(_YEAR.fullmatch(c) and n > 1 for c, n in cells.items())
        if not cells or top + 1 == self.order[-1] or (any(map(is_typed, cells)) and not are_years):
            return False
        if any(self._recurs(top + 1, at) for at in filled):
            return False
        repeating = [at for at in filled if at not in self.typed and self._repeats(at)]
        foreign = {at for at in filled if lower[at] in cells and at in (*self.typed, *repeating)}
        if spans:
            return foreign.issuperset(at for at in spans if at < _JUDGED)
        if any(_UNIT.fullmatch(cell.lower()) or _DASHES.fullmatch(cell) for cell in cells):
            return False
        has_gap = len(filled) < self.used
        if PLACEHOLDERS.intersection(map(str.lower, cells)):
            return has_gap or bool(foreign) or max(cells.values()) > 1
        is_repeated = max(Counter(lower[at] for at in foreign).values(), default=0) > 1
        return (is_repeated and not lower[0]) or (len(repeating) > 1 and self._is_names(lower))

    def units_row(self, header: int) -> int | None:
        """The number of the row under the header, if it holds units instead of data."""
        below = [at for at in self.order if at > header]
        if len(below) > 1 and _DASHES.fullmatch("".join(self.rows[below[0]])):
            return below[0] + 1 if self.used > 1 else None
        if len(below) < 2 or not self._is_names(self.rows[below[0]]):
            return None
        row = self.rows[below[0]]
        words = {cell for cell in self._typed_cells(row) if _is_word(cell)}
        others = [at for at, cell in enumerate(row[:_JUDGED]) if at not in self.typed]
        others = [at for at in others if _is_word(row[at])]
        if any(self._recurs(below[0], column) for column in others):
            return None
        is_units = any(_UNIT.fullmatch(word.lower()) for word in words) or len(words) > 2
        is_bare = not others and len(self.typed) < self.used
        return below[0] + 1 if is_units or is_bare else None

    def _is_typed_column(self, column: int) -> bool:
        cells = [row[column] for row in self.body[-30:] if column < len(row)]
        return sum(map(is_typed, cells)) > sum(map(_is_word, cells))

    def _typed_cells(self, row: Row) -> Row:
        return [row[at] for at in self.typed if at < len(row)]

    def _is_names(self, row: Row) -> bool:
        """Whether a row has words wherever the data has numbers."""
        cells = self._typed_cells(row)
        return any(map(_is_word, cells)) and not any(map(is_typed, cells))

    def _recurs(self, at: int, column: int) -> bool:
        cell = [self.rows[at][column]]
        return any(row[column : column + 1] == cell for i, row in self.rows.items() if i > at)

    def _expected_header(self) -> int | None:
        """The row that names most of the columns that a model needs."""
        wanted = {fold(column.name) for column in self.source.expect or ()}
        best, most = None, len(wanted) // 2
        for at in self.order[:_MOST_TITLES] if wanted else ():
            if (found := len(wanted.intersection(map(fold, self.rows[at])))) > most:
                best, most = at, found
            if most == len(wanted):
                break
        return best

    def _below_titles(self, may_have_header: bool) -> int:
        top = self.order[0]
        for above, at in pairwise(self.order[:_MOST_TITLES] if may_have_header else ()):
            row = self.rows[at]
            is_header = self._is_header(row) if self.typed else self._fills(row)
            if not self._is_title(self.rows[above], row, is_apart=at > above + 1):
                break
            if is_header:
                top = at
        while self._is_caption(self.rows[top]) and top != self.order[-1]:
            top = self.order[self.order.index(top) + 1]
        return top

    def _is_header(self, row: Row) -> bool:
        return self._fills(row) and (self._is_names(row) or _is_series(self._typed_cells(row)))

    def _fills(self, row: Row) -> bool:
        filled = sum(map(bool, row))
        return filled >= self.used or filled >= max(3, self.used // 2 + 1)

    def _is_title(self, row: Row, below: Row, is_apart: bool) -> bool:
        """Whether a row could be a title, an export detail, or names for groups of columns."""
        filled = [cell for cell in row if cell]
        is_labelled = filled[0].startswith("# ") or (len(filled) == 2 and filled[0].endswith(":"))
        if is_labelled and self.typed:
            return True
        if self._is_names(row) and len(set(filled)) >= self.used:
            return False
        if not _is_word(filled[0]):
            return len(filled) == 1 and self.used > 2
        count = len(set(filled)) if self._is_names(row) else len(filled)
        is_sparse = count < self.used and count <= max(2, (self.used + 1) // 2)
        is_detail = len(filled) == 2 and is_apart
        if is_sparse and self._is_names(row) and self._is_names(below):
            return not any(_UNIT.fullmatch(cell.lower()) for cell in self._typed_cells(below))
        return is_sparse or (is_detail and bool(self.typed))

    def _is_caption(self, row: Row) -> bool:
        """A line of words on its own, above a table that may have no header."""
        is_alone = len(row) == 1 or (self.used > 2 and " " in row[0] and not any(row[1:]))
        return self.used > 1 and (is_alone or (row[0].startswith("# ") and len(row) != self.used))

    def _has_names(self, top: int) -> bool:
        row, expect = self.rows[top], self.source.expect
        cells = self._typed_cells(row)
        words, numbers = sum(map(_is_word, cells)), sum(map(is_typed, cells))
        if expect and original_positions(expect):
            return words > numbers
        if not self.body:
            return 2 * sum(map(is_typed, row)) < len(row)
        if words > numbers:
            return True
        texts = [at for at, cell in enumerate(row[:_JUDGED]) if at not in self.typed and cell]
        recurring = sum(self._recurs(top, column) for column in texts)
        if not self.typed:
            verdict = 2 * recurring <= len(texts)
            return self._unsure(top, verdict) if recurring else verdict
        if _is_series(cells) and not _is_series(self._typed_cells(self.body[-1])):
            return self._unsure(top, True)
        if words or not any(cells):
            return self._unsure(top, not recurring)
        if texts and not recurring and any(map(self._repeats, texts)):
            return self._unsure(top, False)
        return False

    def _repeats(self, column: int) -> bool:
        cells = [row[column] for row in self.body if column < len(row)]
        return 2 * len(set(cells)) <= len(cells)

    def _unsure(self, top: int, has_names: bool) -> bool:
        taken, fix = ("names", "false") if has_names else ("data", "true")
        self.source.warn(
            "ambiguous_header",
            f"Row {top + 1} ({listed(self.rows[top], 3)}) could be names or data, and was read as "
            f"{taken}. If that is wrong, set header to {fix}.",
            header=fix,
        )
        return has_names


def _is_series(cells: Row) -> bool:
    """Whether these are names such as 2021, 2022, 2023 or 0, 1, 2."""
    numbers = [int(cell) for cell in cells if re.fullmatch("[0-9]{1,4}", cell)]
    steps = {after - before for before, after in pairwise(numbers)}
    if len(numbers) < 2 or len(numbers) < sum(map(is_typed, cells)) or len(steps) > 1:
        return False
    are_years = min(numbers) >= 1900 and max(numbers) <= 2100 and steps <= {-1, 1, 5, 10}
    return are_years or (numbers[0] == 0 and steps == {1} and len(numbers) > 2)

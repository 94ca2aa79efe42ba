"""Picks out the rows of data under a header, and warns of the units, notes and totals left out."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.tables.cells import RawColumn, RowNumbers, as_array, flags, in_slices, joined, to_text
from foldwise.tables.layout import Layout, is_typed
from foldwise.tables.missing import SPACES, clean
from foldwise.tables.names import original_positions, place_columns, shown, unique_names
from foldwise.tables.numbers import NumberParser
from foldwise.tables.source import Block, Source

_TOTAL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|totaal|totale|average|mean|合计|总计|合計|итого)"
    r"( ?:| \(.*\))?",
    re.IGNORECASE,
)
_MOST_NOTES = 20


def column_names(layout: Layout, source: Source) -> list[str]:
    """A unique name for each column. Notes in `source` which were changed or made up."""
    header = layout.header or [""] * layout.width
    names = unique_names(header, source.notices)
    if layout.header and (names != header or source.read_as.header_rows):
        source.read_as.renamed = True
    source.unnamed = {name for name, given in zip(names, header, strict=True) if not given}
    return names


def data_blocks(
    blocks: Iterator[Block], layout: Layout, source: Source, keeps_gaps: bool
) -> Iterator[Block]:
    """Only the rows that are data, and only the columns that are wanted.

    With `keeps_gaps`, a row of empty cells in a model's input keeps its place, so that each
    answer stays beside its row. Blank lines, and empty rows at the end, are never rows.
    """
    held: Block = []
    alone, positions = True, None
    keeps_gaps = keeps_gaps and source.expect is not None
    for block in blocks:
        _drop_other_rows(block, layout, source, keeps_gaps)
        if not len(block[0].rows):
            continue
        positions = positions or _positions(block, layout, source)
        if held and (~_empty_rows(block)).sum() <= _MOST_NOTES:
            block = [_joined(*pair) for pair in zip(held, block, strict=True)]
        elif held:
            alone = False
            yield _finished(held, positions, source)
        held = block
    if held and positions and _drop_empty_end(held):
        if not source.options.skip_rows:
            _drop_notes(held, source)
            _drop_empty_end(held)
            _drop_totals(held, source, alone)
            _drop_empty_end(held)
        yield _finished(held, positions, source)


def blank(values: pa.ChunkedArray) -> np.ndarray:
    """A mask of the cells that hold nothing, or only spaces."""
    if values.type != pa.string() or not len(values):
        return flags(values.is_null())
    trimmed = (pc.utf8_trim(part, SPACES) for part in in_slices(values))
    return np.concatenate([flags(pc.equal(part, "").fill_null(True)) for part in trimmed])


def is_empty(values: pa.ChunkedArray) -> bool:
    """Whether every cell is blank. The first few nearly always tell."""
    return bool(blank(values.slice(0, 10)).all() and blank(values).all())


def _joined(first: RawColumn, second: RawColumn) -> RawColumn:
    return joined([first, second], np.concatenate([as_array(first.rows), as_array(second.rows)]))


def _positions(block: Block, layout: Layout, source: Source) -> dict[str, int]:
    """Where in a block each column of the table is."""
    if source.expect and layout.header is None and _is_positional(source):
        width = len(block)
        whole = source.expect[0].headerless_width or len(source.expect)
        while width > whole and is_empty(block[width - 1].values):
            width -= 1
        places = place_columns(source.expect, width, source.target)
        return {column.name: at for column, at in zip(source.expect, places, strict=True)}
    index = {cells.name: at for at, cells in enumerate(block)}
    return {name: index[given] for given, name in source.choose(list(index))}


def _is_positional(source: Source) -> bool:
    """Named columns are never matched by position unless the sender says there is no header."""
    return bool(original_positions(source.expect or ())) or source.options.header == "false"


def _finished(block: Block, positions: dict[str, int], source: Source) -> Block:
    if source.read_as.format == "csv":
        _warn_of_short_rows(block, source)
    chosen = [replace(block[at], name=name) for name, at in positions.items()]
    block.clear()
    return chosen


def _warn_of_short_rows(block: Block, source: Source) -> None:
    last = next((c for c in reversed(block) if c.name not in source.unnamed), block[-1])
    if last.values.null_count and not (last.name in source.unnamed and is_empty(last.values)):
        row = last.rows[flags(last.values.is_null()).argmax()]
        source.warn(
            "short_rows",
            f"Row {row} ends before column {shown(last.name)}. The cells that it and any other "
            "short row lack were read as missing. Complete it, or leave it out with skip_rows.",
        )


def _drop_other_rows(block: Block, layout: Layout, source: Source, keeps_gaps: bool) -> None:
    rows, option = block[0].rows, source.options.skip_rows
    empty, skipped = _empty_rows(block), np.zeros(len(rows), bool)
    if keeps_gaps:
        # A blank line has no cells at all.
        empty &= flags(block[0].values.is_null()) & (source.read_as.format == "csv")
    if source.skip_rows:
        skipped = np.isin(as_array(rows), list(source.skip_rows))
    if not option and layout.units_row and layout.units_row in rows[:1000]:
        skipped[layout.units_row - rows[0]] = True
        _report(source, "units_row", block, int(skipped.argmax()), "units")
    if not option and (header := layout.header) and len(block) > 1:
        again = _rows_where(block, lambda at, values: _equal(values, header[at]))
        if again.any():
            _report(source, "repeated_header", block, int(again.argmax()), "the header again")
        skipped |= again
    _note_empty(rows, empty, len(block), source)
    _note_skipped((rows[at] for at in np.flatnonzero(skipped)), source)
    _keep(block, ~(empty | skipped))


def _empty_rows(block: Block) -> np.ndarray:
    return _rows_where(block, lambda at, values: blank(values))


def _drop_empty_end(block: Block) -> bool:
    """Whether any rows are left."""
    if len(block[0].rows) and not any(_row(block, -1)):
        _keep(block, ~np.logical_and.accumulate(_empty_rows(block)[::-1])[::-1])
    return len(block[0].rows) > 0


def _rows_where(block: Block, test: Callable[[int, pa.ChunkedArray], np.ndarray]) -> np.ndarray:
    """The rows in which every cell passes. Few are left after the first column."""
    found = test(0, block[0].values)
    for at, cells in enumerate(block[1:], 1):
        if not found.any():
            break
        found = found.copy()
        found[found] = test(at, cells.values.filter(found))
    return found


def _equal(values: pa.ChunkedArray, text: str) -> np.ndarray:
    if not text:
        return blank(values)
    is_text = values.type == pa.string()
    return flags(pc.equal(values, text)) if is_text else np.zeros(len(values), bool)


def _note_empty(rows: RowNumbers, empty: np.ndarray, width: int, source: Source) -> None:
    if not empty.any():
        return
    source.read_as.empty_rows = (source.read_as.empty_rows or 0) + int(empty.sum())
    # Here an empty row may have been meant as a row of missing values.
    if width == 1 and not empty[empty.argmax() :].all():
        message = f"Row {rows[empty.argmax()]} is empty, and was left out with any others like it."
        source.warn("empty_rows", f"{message} Write NA in a row whose values are all missing.")


def _note_skipped(rows: Iterable[int], source: Source) -> None:
    skipped = sorted([*(source.read_as.skipped_rows or ()), *map(int, rows)])
    source.read_as.skipped_rows = skipped[:100] or None


def _keep(block: Block, keep: np.ndarray) -> None:
    """In place and a column at a time, so that the table is never held twice."""
    if keep.all():
        return
    rows, start, count = block[0].rows, int(keep.argmax()), int(keep.sum())
    is_one_run, mask = keep[start : start + count].all(), pa.array(keep)
    rows = rows[start : start + count] if is_one_run else as_array(rows)[keep]
    for at, cells in enumerate(block):
        values = cells.values.slice(start, len(rows)) if is_one_run else cells.values.filter(mask)
        block[at] = replace(cells, values=values, rows=rows)


def _row(block: Block, position: int) -> list[str]:
    values = (cells.values[position].as_py() for cells in block)
    return ["" if value is None else clean(to_text(value)) for value in values]


def _report(source: Source, code: str, block: Block, position: int, what: str) -> None:
    cells = next(cells for cells, text in zip(block, _row(block, position), strict=True) if text)
    source.warn(
        code,
        f"{cells.place(position)}. The row looks like {what}, and was left out. "
        "Set skip_rows to none to keep it.",
        skip_rows="none",
    )


def _drop_from(block: Block, position: int, source: Source, code: str, what: str) -> None:
    _report(source, code, block, position, what)
    _note_skipped(block[0].rows[position:], source)
    _keep(block, np.arange(len(block[0].rows)) < position)


def _drop_notes(block: Block, source: Source) -> None:
    """Lines of words under the table, each in the first column alone."""
    rows, first = block[0].rows, None
    for at in range(len(rows) - 1, max(0, len(rows) - _MOST_NOTES), -1) if block[1:] else ():
        text, *rest = _row(block, at)
        if any(rest) or is_typed(text) or _TOTAL.fullmatch(text):
            break
        if not text:
            continue
        is_short = source.read_as.format == "csv" and not block[1].values[at].is_valid
        is_apart = rows[at] > rows[at - 1] + 1 or not any(_row(block, at - 1))
        if is_short or is_apart or (" " in text and is_typed(_row(block[:1], 0)[0])):
            first = at
    if first is not None:
        _drop_from(block, first, source, "note_rows", "the start of notes under the table")


def _drop_totals(block: Block, source: Source, has_all_rows: bool) -> None:
    last = len(block[0].rows) - 1
    row, above = _row(block, last), _row(block, max(last - 1, 0))
    words = [at for at, text in enumerate(row) if text and not is_typed(text)]
    label = next((at for at in words if _TOTAL.fullmatch(row[at])), None)
    has_gaps = any(before and not text for before, text in zip(above, row, strict=True))
    if last < 2 or (label is None and (words or not has_gaps)):
        return
    if label is not None and _equal(block[label].values, row[label]).sum() > 1:
        return
    sums = _count_sums(block, row) if has_all_rows else 0
    is_bare = has_gaps and len(words) == 1
    is_out_of_place = label is not None and (is_typed(above[label]) or is_bare)
    if sums >= (2 if label is None else 1) or is_out_of_place:
        _drop_from(block, last, source, "totals_row", "totals")
    elif label is not None:
        source.warn(
            "totals_row",
            f"{block[label].place(last)}. It was kept, as its numbers are not the sums of those "
            f"above. If it is no row of data, set skip_rows to {block[0].rows[last]}.",
            skip_rows=str(block[0].rows[last]),
        )


def _count_sums(block: Block, row: list[str]) -> int:
    """In how many of the first few number columns the last cell is the sum of the others."""
    count = 0
    for at in [at for at, text in enumerate(row) if is_typed(text)][:5]:
        texts = pc.utf8_trim(block[at].as_text().values.combine_chunks(), SPACES + "$€£%")
        numerals = NumberParser(texts)
        values = numerals.parse(numerals.proven() or ".").values.to_numpy(zero_copy_only=False)
        is_sum = np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-4)
        count += bool(is_sum and np.count_nonzero(np.nan_to_num(values[:-1])) > 1)
    return count

"""A fast path for predict bodies in which every value is already as the model takes it.

What a model usually gets is written as a msgspec type: its columns, which of them may be null, and
their known categories. One compiled pass then parses and types a body. One that does not fit is
left to the general code, which converts values and words every refusal.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import astuple

from foldwise.schemas.datasets import Column
from foldwise.serving.inputs import KnownCategories
from foldwise.serving.outputs import PREDICTIONS, WITH_PROBABILITIES, Outputs
from foldwise.serving.reading import MANY_ROWS, as_numbers, is_plain_number, transposed
from foldwise.tables.rows import NotPlain, RowReader, Values

_MOST_COLUMNS = 200  # msgspec finds a key that is out of order by trying each in turn
_MOST_CATEGORIES = 20_000
_NAN = float("nan")


class UsualRequests:
    """Reads `{"rows": [...]}`, perhaps with `probabilities`, as `RowReader` would.

    It covers no model with a time of day, a number that stands for missing, a column whose name
    JSON has to escape, or one with no known category that is sent as it is read.
    """

    def __init__(self, columns: Sequence[Column], usual: KnownCategories) -> None:
        self._names, self._reader = [column.name for column in columns], RowReader(columns)
        self._numbers = [column.name for column in columns if column.type == "number"]
        self._with_gaps = [c.name for c in columns if c.type == "number" and c.missing]
        # Dates and text are only known to be strings, and still have to be read.
        self._strings = [
            (at, column)
            for at, column in enumerate(columns)
            if column.type not in ("number", "boolean") and column.name not in usual
        ]
        self._decoder: msgspec.json.Decoder[Any] | None = None
        if (
            len(columns) <= _MOST_COLUMNS
            and sum(map(len, usual.values())) <= _MOST_CATEGORIES
            and all(is_plain_number(column) for column in columns if column.type == "number")
            and not any(each in '"\\' or each < " " for name in self._names for each in name)
        ):
            kinds = [self._type(at, column, usual) for at, column in enumerate(columns)]
            if None not in kinds:
                self._decoder = msgspec.json.Decoder(_request_type(self._names, kinds))

    def read(self, body: bytes, is_short: bool) -> tuple[Values, Outputs] | None:
        """The rows and the outputs asked for, if all is usual. It is quick enough for the loop."""
        if self._decoder is None or (self._strings and not is_short):
            return None
        try:
            asked = self._decoder.decode(body)
            rows = [row if type(row) is tuple else astuple(row) for row in asked.rows]
            values = self._typed(transposed(rows, self._names), len(rows))
        except (msgspec.DecodeError, UnicodeError, RecursionError, NotPlain):
            return None
        return values, WITH_PROBABILITIES if asked.probabilities else PREDICTIONS

    def _typed(self, values: dict[str, Any], rows: int) -> Values:
        for name in self._with_gaps:
            values[name] = [_NAN if cell is None else cell for cell in values[name]]
        if rows >= MANY_ROWS:
            values |= {name: as_numbers(values[name]) for name in self._numbers}
        for at, column in self._strings:
            values[column.name] = self._reader.plain(at, values[column.name])
        return values

    def _type(self, at: int, column: Column, usual: KnownCategories) -> Any:
        kind: Any = {"number": float, "boolean": bool}.get(column.type, str)
        if kind is str and column.name in usual:
            known = [each for each in usual[column.name] if each is not None]
            pairs = zip(known, self._reader.plain(at, known), strict=True)
            if not (unchanged := tuple(sent for sent, read in pairs if sent == read)):
                return None
            kind = Literal[unchanged]
        return kind | None if column.missing else kind


def _request_type(names: list[str], kinds: list[Any]) -> type:
    """A row is an object, whose other fields are ignored, or a list in the columns' order."""
    fields = {f"column_{at}": name for at, name in enumerate(names)}
    row = msgspec.defstruct("Row", list(zip(fields, kinds, strict=True)), rename=fields, gc=False)
    rows: Any = Annotated[list[row | tuple[*kinds]], msgspec.Meta(min_length=1)]  # type: ignore[valid-type]
    request: Any = [("rows", rows), ("probabilities", bool, False)]
    return msgspec.defstruct("Request", request, forbid_unknown_fields=True, gc=False)

"""A file that is being read, and what every format needs to know about it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from foldwise.errors import Invalid, TooLarge
from foldwise.schemas.common import Notice
from foldwise.schemas.datasets import Column, ReadAs, ReadOptions
from foldwise.settings import MB, Settings
from foldwise.tables.cells import RawColumn
from foldwise.tables.fixes import Advice, with_fixes
from foldwise.tables.names import match_columns

# Some rows of a file. The same columns come in each block.
Block = list[RawColumn]


@dataclass
class Source:
    """A file with its reading options. Readers fill in `read_as` and `notices` as they go."""

    path: Path
    options: ReadOptions
    settings: Settings
    expect: Sequence[Column] | None = None
    target: str | None = None
    # About how many rows a block should hold; None for one block with all of them.
    block_rows: int | None = None
    # Names and values that the model saw in training.
    known_words: Iterable[str] = ()
    notices: list[Notice] = field(default_factory=list)
    read_as: ReadAs = field(default_factory=lambda: ReadAs(format="csv"))
    # The columns that the file gives no name, and that are left out if they hold nothing.
    unnamed: set[str] = field(default_factory=set)
    # What a second header row holds, by the column's name.
    subheaders: dict[str, str] = field(default_factory=dict)

    @cached_property
    def skip_rows(self) -> frozenset[int]:
        return frozenset(map(int, re.findall(r"\d+", self.options.skip_rows or "")))

    @cached_property
    def as_first_release(self) -> bool:
        """Whether the file is for a model whose training file release 0.1.0 read."""
        return any(column.read_by for column in self.expect or ())

    def warn(self, code: str, message: str, **fixes: Advice) -> None:
        """Only the first of each kind is kept."""
        if all(notice.code != code for notice in self.notices):
            self.notices.append(with_fixes(code, message, fixes))

    def warn_of_nesting(self, place: str) -> None:
        self.warn(
            "nested_values",
            f"{place} holds a list or an object. Such values were read as their JSON text. "
            "Give each part a column of its own if the model should see it.",
        )

    def choose(self, names: Sequence[str]) -> list[tuple[str, str]]:
        """The file's name and the table's name for each column to read."""
        if self.expect is None:
            return [(name, name) for name in names]
        wanted = [column.name for column in self.expect]
        return list(zip(match_columns(wanted, names, "The file"), wanted, strict=True))

    def check_columns(self, count: int) -> None:
        if count > self.settings.max_columns:
            raise TooLarge(
                f"The file has more than {self.settings.max_columns} columns. "
                "Send fewer, or raise FOLDWISE_MAX_COLUMNS."
            )

    def check_bytes(self, size: int) -> None:
        if size > self.settings.max_unpacked_mb * MB:
            raise TooLarge(
                f"Unpacked, the file takes more than {self.settings.max_unpacked_mb} MB. "
                "Send a smaller one, or raise FOLDWISE_MAX_UNPACKED_MB."
            )

    def check_shape(self, rows: int, columns: int) -> None:
        """A cell takes eight bytes in memory, however little it takes in the file."""
        self.check_columns(columns)
        self.check_bytes(8 * rows * columns)


def no_rows() -> Invalid:
    """The error for a file that has no data."""
    return Invalid("The file has no rows of data. Send a table with at least one.", "file")

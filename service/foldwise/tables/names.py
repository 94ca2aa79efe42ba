"""Column names: making them unique, and the one rule for matching them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from foldwise.errors import Invalid, did_you_mean
from foldwise.schemas.common import Notice
from foldwise.schemas.datasets import Column


def fold(name: str) -> str:
    """What is left of a name without its case, spaces and accent composition."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def respellings(texts: Iterable[object], known: Iterable[object]) -> dict[str, str]:
    """For each text that differs from exactly one known text in case alone, that one."""
    by_case: dict[str, list[str]] = {}
    for each in known:
        if isinstance(each, str):
            by_case.setdefault(each.casefold(), []).append(each)
    alike = {text: by_case.get(text.casefold(), []) for text in texts if isinstance(text, str)}
    return {text: found[0] for text, found in alike.items() if len(found) == 1 and found != [text]}


class NameIndex:
    """Finds names in a list: exactly, or else despite case, spaces and accent composition."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = dict.fromkeys(names)
        self._folded: dict[str, list[str]] = {}
        for name in self.names:
            self._folded.setdefault(fold(name), []).append(name)

    def find(self, name: str) -> str | None:
        """The one name that `name` means, or None if there is none or more than one."""
        found = self.candidates(name)
        return found[0] if len(found) == 1 else None

    def candidates(self, name: str) -> list[str]:
        """Every name that `name` could mean."""
        if name in self.names:
            return [name]
        loose = self._folded.get(fold(name), [])
        return [other for other in loose if tidy_name(other) == tidy_name(name)] or loose


def find_column(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that `name` means, or None if there is none or more than one."""
    return NameIndex(names).find(name)


def match_columns(
    wanted: Sequence[str], names: Iterable[str], where: str, row: int | None = None
) -> list[str]:
    """For each wanted name, the one of `names` that supplies it."""
    index, exact = NameIndex(names), set(wanted)
    # A name that is wanted as it stands cannot also stand in for its twin in another case.
    found = [[n for n in index.candidates(name) if n == name or n not in exact] for name in wanted]
    if absent := [name for name, options in zip(wanted, found, strict=True) if not options]:
        raise _absent(absent, [name for name in index.names if name not in exact], where, row)
    uses = Counter(options[0] for options in found)
    for name, options in zip(wanted, found, strict=True):
        if len(options) > 1 or uses[options[0]] > 1:
            raise Invalid(
                f"{where} has no clear match for column {name!r}: it has {listed(options)}. "
                "Use the exact name, once.",
                row=row,
                column=name,
            )
    return [options[0] for options in found]


def _absent(absent: list[str], spare: list[str], where: str, row: int | None) -> Invalid:
    near = did_you_mean(absent[0], spare)
    hint = near if near.startswith(" Did") else ""
    noun = "column" if len(absent) == 1 else "columns"
    return Invalid(f"{where} lacks the {noun} {listed(absent)}.{hint}", None, row, absent[0])


def listed(items: Sequence[object], most: int = 5) -> str:
    """A few items for a message."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(shown(item) for item in items[:most]) + more


def shown(item: object) -> str:
    """A value for a message, cut short."""
    return repr(item[:60] + "..." if isinstance(item, str) and len(item) > 63 else item)


def tidy_name(name: str) -> str:
    """The name with single spaces and composed accents."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", "").split())


def unnamed(position: int) -> str:
    """The name given to a column that has none."""
    return f"column_{position + 1}"


def unique_names(header: Sequence[str], notices: list[Notice]) -> list[str]:
    """Tidy names, with `column_N` for an empty one and a number after a repeated one."""
    tidy = [tidy_name(name) for name in header]
    taken, last = set(tidy), dict[str, int]()
    names, renamed = [], []
    for position, given in enumerate(tidy):
        name = base = given or unnamed(position)
        if not given or base in last:
            while name in taken:
                last[base] = last.get(base, 1) + 1
                name = f"{base}_{last[base]}"
            renamed += [name] if given else []
        last.setdefault(base, 1)
        taken.add(name)
        names.append(name)
    if renamed:
        message = f"Some column names repeat. The later ones were renamed {listed(renamed)}."
        notices.append(Notice(code="duplicate_names", message=message))
    return names


def original_positions(columns: Sequence[Column]) -> list[int] | None:
    """Where these columns stood in their file, if it had no header."""
    found = [re.fullmatch(r"column_([1-9][0-9]{0,8})", column.name) for column in columns]
    positions = [int(match[1]) - 1 for match in found if match]
    return positions if positions and len(positions) == len(columns) else None


def place_columns(columns: Sequence[Column], width: int, target: str | None) -> list[int]:
    """Where a model's columns stand in a file of `width` columns that has no header.

    It may be the training file whole, or without its target, or hold just the model's columns.
    """
    positions = original_positions(columns)
    if positions is None:
        if width == len(columns):
            return list(range(width))
        whole = len(columns)
    else:
        whole = columns[0].headerless_width or max(width, max(positions) + 1)
        if width == whole:
            return positions
        if width == len(columns):
            rank = {position: at for at, position in enumerate(sorted(positions))}
            return [rank[position] for position in positions]
        gaps = sorted(set(range(whole)) - set(positions)) if width == whole - 1 else []
        gaps = [gap for gap in gaps if target in (None, unnamed(gap))]
        if gaps and not any(gaps[0] < position < gaps[-1] for position in positions):
            return [position - (position > gaps[0]) for position in positions]
    lacking = [c.name for c, at in zip(columns, positions or (), strict=False) if at >= width]
    raise Invalid(
        f"The file has no header and {width} columns"
        + (f", so it lacks {listed(lacking)}" if lacking else "")
        + f". Send {whole} columns in the original order, or add a header that names "
        f"{listed([column.name for column in columns])}."
    )

"""Repeats a dataset's open questions about the columns that a job uses."""

from collections.abc import Iterable, Sequence

from foldwise.schemas.common import Notice
from foldwise.tables.names import listed, shown
from foldwise.tables.table import SAME_FOR_OTHERS

# These report what reading has done, and leave nothing for the user to decide.
_SETTLED = {
    *("case_joined", "sign_removed", "na_kept", "nested_values", "row_names"),
    *("two_header_rows", "units_row", "note_rows", "repeated_header"),
    *("duplicate_names", "empty_rows", "short_rows", "title_rows", "totals_row", "other_sheets"),
}


def column_doubts(warnings: Sequence[Notice], used: Iterable[str]) -> list[Notice]:
    """Those of a dataset's warnings that are about these columns, and are not settled."""
    doubts: dict[Notice, None] = {}
    used = list(used)
    for notice in (each for each in warnings if each.code not in _SETTLED):
        if not (names := [name for name in used if shown(name) in notice.message]):
            continue
        if notice.message.startswith(SAME_FOR_OTHERS):  # which needs the warning that it refers to
            doubts[next(each for each in warnings if each.code == notice.code)] = None
            notice = Notice(code=notice.code, message=f"{SAME_FOR_OTHERS}{listed(names, 50)}.")
        doubts[notice] = None
    return list(doubts)

"""The errors that the server reports and the client raises. Each names the cause and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class FoldwiseError(Exception):
    """The base of every Foldwise error.

    Parameters
    ----------
    detail : str
        What went wrong and how to fix it. It is also `str(error)`.
    field : str, optional
        The dotted path of the input at fault, such as `param_grid.n_neighbors`.
    row : int, optional
        The row of a table that is at fault, counted from 1 as `detail` counts it.
    column : str, optional
        The name of the column that is at fault.
    code : str, optional
        A stable name for this kind of error, for programs to test. By default the class's own.
    """

    code = "internal_error"

    def __init__(
        self,
        detail: str,
        field: str | None = None,
        row: int | None = None,
        column: str | None = None,
        code: str | None = None,
    ) -> None:
        super().__init__(detail, field, row, column)
        self.detail = detail
        self.field = field
        self.row = row
        self.column = column
        self.code = code or self.code

    def __str__(self) -> str:
        return self.detail


class Invalid(FoldwiseError):
    """The input cannot work as it stands."""

    code = "invalid"


class TooLarge(FoldwiseError):
    """The input is past a size limit."""

    code = "too_large"


class NotFound(FoldwiseError):
    """Nothing has that id or name."""

    code = "not_found"


class Conflict(FoldwiseError):
    """The request is sound, but not in the present state."""

    code = "conflict"


class PreconditionFailed(Conflict):
    """The object is no longer as `If-Match` says."""

    code = "precondition_failed"


class Unauthorized(FoldwiseError):
    """A key is needed, and none or a wrong one came."""

    code = "unauthorized"


class Forbidden(FoldwiseError):
    """This caller may not do that."""

    code = "forbidden"


class Busy(FoldwiseError):
    """Too much is waiting; the same request may succeed later."""

    code = "busy"


class Unavailable(FoldwiseError):
    """Something that the service relies on is out of order."""

    code = "unavailable"


class StorageFull(FoldwiseError):
    """There is no room to store it."""

    code = "storage_full"


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest known name or lists a few."""
    by_folded = {option.casefold(): option for option in known}
    if near := get_close_matches(name[:200].casefold(), by_folded, n=1):
        return f" Did you mean {by_folded[near[0]]!r}?"
    options = list(by_folded.values())
    more = ", ..." if len(options) > 20 else "."
    return f" Choose from: {', '.join(options[:20])}{more}" if options else ""

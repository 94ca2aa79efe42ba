"""All that commands print. Results go to standard output, and remarks to standard error."""

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, TextIO

from pydantic_core import to_jsonable_python
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from foldwise.cli.text import printable, shown
from foldwise.schemas.common import Notice, Page

_NUMBER = re.compile(r"|[-+]?[\d,]*\.?\d+(e[-+]?\d+)?")


def line(text: str = "", style: str = "") -> None:
    _write(Text(printable(text), style), sys.stdout)


def remark(text: str) -> None:
    """Something for the person, which a pipe should not receive."""
    _write(Text(printable(text), "dim"), sys.stderr)


def warn(notices: Iterable[Notice]) -> None:
    for notice in notices:
        paragraph("warning: ", notice.message, "yellow", sys.stderr)


def paragraph(lead: str, text: str, style: str = "", stream: TextIO | None = None) -> None:
    """Sentences after a styled lead, wrapped only on a terminal."""
    stream, text = stream or sys.stdout, printable(text)
    if stream.isatty():
        width = max(30, min(shutil.get_terminal_size().columns, 100) - len(lead))
        text = f"\n{' ' * len(lead)}".join(textwrap.wrap(text, width, break_on_hyphens=False))
    _write(Text.assemble((lead, style), text), stream)


def as_json(value: Any) -> None:
    """In ASCII, so that it is as harmless to a terminal as the rest."""
    print(json.dumps(to_jsonable_python(value, inf_nan_mode="null"), indent=2))


def document(content: bytes) -> None:
    """A file from the server: byte for byte into a pipe, and as harmless text on a terminal."""
    if sys.stdout.isatty():
        for text in content.decode().splitlines():
            print(printable(text))
    else:
        sys.stdout.buffer.write(content)


def script(source: str, in_json: bool) -> None:
    """Python source, as a document or inside a JSON object."""
    if in_json:
        as_json({"script": source})
    else:
        document(source.encode())


def fields(values: Mapping[str, Any]) -> None:
    """Names beside their values. Those that are None or empty are left out."""
    present = {printable(name): value for name, value in values.items() if value not in (None, "")}
    width = max(map(cell_len, present), default=0) + 2
    for name, value in present.items():
        paragraph(_pad(name, width), shown(value), "bold")


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], marked: int | None = None) -> None:
    """Columns that are never cut short, so that any id can be copied."""
    cells = [["" if v is None else printable(shown(v)) for v in row] for row in [header, *rows]]
    columns = [_aligned(*column) for column in zip(*cells, strict=True)]
    for position, row in enumerate(zip(*columns, strict=True), -1):
        style = "bold" if position < 0 else "green" if position == marked else ""
        line("  ".join(row).rstrip(), style)


def listing(
    page: Page[Any], in_json: bool, noun: str, header: Sequence[str], rows: Iterable[Any]
) -> None:
    """A page as JSON or as a table, which says so if it is not all there is."""
    if in_json:
        as_json(page)
        return
    if page.items:
        table(header, rows)
    if not page.total:
        remark(f"There are no {noun}.")
    elif len(page.items) < page.total:
        remark(f"{len(page.items):,} of {page.total:,} {noun}. --limit and --offset show others.")


def _aligned(title: str, *cells: str) -> list[str]:
    """A column at one width. Numbers line up on their decimal points."""
    texts = list(cells)
    if numbers := all(map(_NUMBER.fullmatch, texts)):
        tails = [len(text.lstrip("+-,0123456789")) for text in texts]
        longest = max(tails, default=0)
        texts = [text + " " * (longest - tail) for text, tail in zip(texts, tails, strict=True)]
    width = max(map(cell_len, [title, *texts]))
    return [_pad(text, width, numbers) for text in [title, *texts]]


def _pad(text: str, width: int, right: bool = False) -> str:
    space = " " * (width - cell_len(text))
    return space + text if right else text + space


@cache
def _console(stream: TextIO) -> Console:
    return Console(file=stream)


def _write(text: Text, stream: TextIO) -> None:
    output = text.plain
    if stream.isatty():
        console = _console(stream)
        with console.capture() as captured:
            console.print(text, soft_wrap=True, end="")
        output = captured.get()
    encoding = stream.encoding or "utf_8"
    print(output.encode(encoding, "backslashreplace").decode(encoding), file=stream)

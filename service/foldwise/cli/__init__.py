"""The `foldwise` command. Each command imports only what it needs, and only when it runs."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from foldwise import errors
from foldwise.cli.parser import build_parser
from foldwise.cli.text import printable

_EXIT_CODES = {
    errors.Invalid: 2,
    errors.TooLarge: 2,
    errors.NotFound: 3,
    errors.Unauthorized: 4,
    errors.Forbidden: 4,
    errors.Unavailable: 5,
    errors.Busy: 5,
    TimeoutError: 124,  # as the `timeout` command reports it
}
_INTERRUPTED, _BROKEN_PIPE = 130, 141  # as shells report SIGINT and SIGPIPE


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    try:
        try:
            _run(argv)
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # exiting flushes again
        return _BROKEN_PIPE
    except KeyboardInterrupt:
        return _INTERRUPTED
    except errors.FoldwiseError as error:
        _complain(error.detail)
        return next((code for kind, code in _EXIT_CODES.items() if isinstance(error, kind)), 1)
    except OSError as error:
        _complain(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
        return 1
    return 0


def _run(argv: Sequence[str] | None) -> None:
    args = build_parser().parse_args(argv)
    module, _, function = args.run.partition(".")
    getattr(import_module(f"foldwise.cli.commands.{module}"), function)(args)


def _complain(message: str) -> None:
    print(f"foldwise: {printable(' '.join(message.splitlines()))}", file=sys.stderr)

"""Parses the text after a flag into the JSON values of a job."""

import ast
import json
import re
import warnings
from argparse import ArgumentTypeError
from contextlib import suppress
from typing import Any

_RANGE = re.compile(r"(range|linspace|logspace|uniform|loguniform|randint):(.*)")
_PIECES = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|.""", re.DOTALL)


def value(text: str) -> Any:
    """JSON or a Python literal if it is one, and else the text. `1` and `1.0` stay apart."""
    text = text.strip()
    for read in (json.loads, ast.literal_eval):
        with (
            suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            return json.loads(json.dumps(read(text), allow_nan=False))
    return text


def setting(text: str) -> tuple[str, Any]:
    """`NAME=VALUE`."""
    name, rest = _named(text, "max_iter=1000")
    return name, value(rest)


def axis(text: str) -> tuple[str, Any] | str:
    """`NAME=A,B,C`, `NAME=logspace:-3,3,7`, or `auto`."""
    if text == "auto":
        return text
    name, rest = _named(text, "n_neighbors=1,3,5")
    if found := _RANGE.fullmatch(rest):
        return name, {found[1]: _values(found[2])}
    return name, _values(rest)


def step(text: str) -> dict[str, str]:
    """`NAME=TRANSFORMER`."""
    name, estimator = _named(text, "pca=PCA")
    return {"name": name, "estimator": estimator}


def branch(text: str) -> dict[str, Any]:
    """`NAME=COLUMN,COLUMN:CLASS,CLASS`. A step's name is its class in lower case."""
    name, rest = _named(text, "skewed=income,debt:SimpleImputer,PowerTransformer")
    columns, colon, classes = rest.rpartition(":")
    if not colon:
        raise ArgumentTypeError(f"write {text!r} with a colon between its columns and its steps")
    steps = [{"name": each.lower(), "estimator": each} for each in _names(classes)]
    return {"name": name, "columns": _names(columns), "steps": steps}


def metrics(text: str) -> list[Any]:
    """`NAME,NAME`, or one metric with arguments: `fbeta_score:beta=2`, or JSON."""
    if isinstance(read := value(text), dict):
        return [read]
    metric, colon, arguments = text.partition(":")
    if not colon:
        return _names(text)
    return [{"metric": metric.strip(), "params": dict(map(setting, arguments.split(",")))}]


def tag(text: str) -> tuple[str, str | None]:
    """`KEY=VALUE`, or `KEY` alone."""
    key, equals, rest = text.partition("=")
    return key, rest if equals else None


def splitter(text: str) -> Any:
    """A number of folds, a kind, or a splitter as JSON."""
    read = value(text)
    return {"kind": read} if isinstance(read, str) else read


def holdout(text: str) -> Any:
    """A share, a number of rows, or `none`."""
    read = value(text)
    if read in (None, "none", 0):
        return None
    return read if isinstance(read, dict) else {"size": read}


def count(text: str) -> int:
    """A whole number from 0."""
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number from 0")
    return int(text)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _named(text: str, example: str) -> tuple[str, str]:
    name, _, rest = (part.strip() for part in text.partition("="))
    if not name or not rest:
        raise ArgumentTypeError(f"write {text!r} with a name and =, such as {example}")
    return name, rest


def _values(text: str) -> list[Any]:
    """Split at the commas that are outside brackets and quotes."""
    parts, depth = [""], 0
    for piece in _PIECES.findall(text):
        depth += (piece in ("[", "(", "{")) - (piece in ("]", ")", "}"))
        if piece == "," and not depth:
            parts.append("")
        else:
            parts[-1] += piece
    if depth or not all(part.strip() for part in parts):
        raise ArgumentTypeError(f"{text!r} has an empty value or an unmatched bracket")
    return [value(part) for part in parts]

"""Pydantic's faults as messages for people: one for each field, with no trace of the validator."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import ValidationError

from foldwise.errors import Invalid
from foldwise.schemas.common import MOST_FAULTS, UNKNOWN_FIELD, FieldError

_MOST_LISTED = 100
_MOST_IN_DETAIL = 5
_SHOULD_BE = "Input should be "
_KINDS = {
    "bool": "true or false",
    "dict": "an object",
    "model": "an object",
    "model_attributes": "an object",
    "float": "a number",
    "int": "a whole number",
    "list": "a list",
    "tuple": "a list",
    "string": "a string",
}
_WRONG_KIND = re.compile(r"(\w+?)_(type|parsing|from_float)")

Path = tuple[str | int, ...]


class InvalidFields(Invalid):
    """A request that does not match its schema, with each of its faults."""

    code = "invalid_request"
    faults: Sequence[FieldError] = ()


class _Fault(NamedTuple):
    """One fault, and where it is. A `mismatch` is a value of the wrong kind altogether."""

    path: Path
    message: str
    mismatch: bool = False
    unknown: bool = False


def invalid(error: ValidationError, data: Any) -> Invalid:
    """The error to raise for `data`, which failed to validate."""
    if error.error_count() > MOST_FAULTS:  # listing them would hold up the server
        count = f"{error.error_count():,}"
        return InvalidFields(f"The body has {count} faults. Compare it with its schema in /docs.")
    return _explained(_located([(each["loc"], each) for each in error.errors()], data, ()))


def invalid_request(faults: Sequence[Mapping[str, Any]], body: Any) -> Invalid:
    """The same for FastAPI's faults, whose locations start with the part of the request."""
    in_body = [(fault["loc"][1:], fault) for fault in faults if fault["loc"][0] == "body"]
    if body is None and in_body:
        return _explained([_Fault((), "The request needs a JSON body.")])
    others = [_fault(f["loc"][1:2], f) for f in faults if f["loc"][0] != "body"]
    return _explained(others + _located(in_body, body, ()))


def _located(
    faults: Sequence[tuple[Path, Mapping[str, Any]]], data: Any, path: Path
) -> list[_Fault]:
    """Follow each location through the data. A part that is not in it names a union's member."""
    found = []
    children, members = defaultdict[Any, list[Any]](list), defaultdict[Any, list[Any]](list)
    for rest, fault in faults:
        if not rest or (len(rest) == 1 and fault["type"] == "missing"):
            found.append(_fault((*path, *rest), fault))
        else:
            (children if _leads_on(data, rest) else members)[rest[0]].append((rest[1:], fault))
    for key, own in children.items():
        found += _located(own, data[key], (*path, key))
    if members:
        found += _of_union([_located(own, data, path) for own in members.values()], path)
    return found


def _leads_on(data: Any, rest: Path) -> bool:
    key = rest[0]
    if isinstance(data, list):
        return isinstance(key, int) and key < len(data)
    # A tag may also be a field's name, as in {"kind": "beta", "beta": 2}.
    is_tag = isinstance(data, dict) and len(rest) > 1 and data.get("kind") == key
    return isinstance(data, dict) and key in data and not is_tag


def _of_union(members: list[list[_Fault]], path: Path) -> list[_Fault]:
    """The faults of the member that the value comes nearest to, or else the kinds it may be."""
    if near := [own for own in members if any(f.path != path or not f.mismatch for f in own)]:
        return min(near, key=len)
    kinds = dict.fromkeys(own[0].message.removeprefix(_SHOULD_BE).rstrip(".") for own in members)
    if _KINDS["float"] in kinds:
        kinds.pop(_KINDS["int"], None)
    *others, last = kinds
    listed = f"{', '.join(others)} or {last}" if others else last
    return [_Fault(path, f"{_SHOULD_BE}{listed}.", mismatch=True)]


def _fault(path: Path, fault: Mapping[str, Any]) -> _Fault:
    """Pydantic's own words, unless they name Python's types. The input is never echoed."""
    kind = fault["type"]
    if (wrong := _WRONG_KIND.fullmatch(kind)) and wrong[1] in _KINDS:
        return _Fault(path, f"{_SHOULD_BE}{_KINDS[wrong[1]]}.", mismatch=True)
    message = fault["msg"].removeprefix("Value error, ")
    if kind.startswith("union_tag"):
        message = "Input has none of the forms that this field takes. /docs lists them"
    message += "" if message.endswith((".", "?")) else "."
    return _Fault(path, message, kind == "literal_error", kind == UNKNOWN_FIELD)


def _explained(found: list[_Fault]) -> Invalid:
    # A mistyped name comes first, as it is often why another is missing.
    faults = sorted(dict.fromkeys(found), key=lambda fault: not fault.unknown)
    sentences = []
    for fault in faults[:_MOST_IN_DETAIL]:
        where = _dotted(fault.path[:-1] if fault.unknown else fault.path)
        sentences.append(f"{where}: {fault.message}" if where else fault.message)
    if more := len(faults) - len(sentences):
        sentences.append(f"There are {more} more.")
    error = InvalidFields(" ".join(sentences), _dotted(faults[0].path))
    listed = faults[:_MOST_LISTED]
    error.faults = [FieldError(field=_dotted(f.path), detail=f.message) for f in listed]
    return error


def _dotted(path: Path) -> str | None:
    return ".".join(str(part)[:100] for part in path) or None

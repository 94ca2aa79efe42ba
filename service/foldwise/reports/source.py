"""Writes Python source that rebuilds a value. A user's text is only ever a string literal."""

import ast
import inspect
import math
import operator
import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import make_scorer

from foldwise.catalogue.registry import ENTRIES
from foldwise.engine import sklearn_private as private

WIDTH = 96
_INDENT = "    "
_LISTS_FIRST = ("steps", "transformers", "transformer_list", "estimators")
_ALIASES = {"numpy": "np", "pandas": "pd"}


class Code(str):
    """Source of this package's own writing, to be copied as it is."""


class Brackets(NamedTuple):
    """A call, list, tuple or dict to be laid out. Each item has a prefix, such as `name=`."""

    opening: str
    items: list[tuple[str, "Code | Brackets"]]
    closing: str


class PythonSource:
    """Writes expressions, and remembers what they need imported."""

    def __init__(self) -> None:
        self._modules: set[str] = set()
        self._names: dict[str, set[str]] = defaultdict(set)
        self._copied: dict[str, str] = {}

    def assign(self, target: str, value: Any) -> str:
        """A statement."""
        return _lay_out(self.expression(value), f"{target} = ", "")

    def line(self, value: Any) -> str:
        """An expression on one line."""
        return _flat(self.expression(value))

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Brackets:
        """A call of a class, a function or some `Code`."""
        items = [("", self.expression(arg)) for arg in args]
        items += [(f"{name}=", self.expression(arg)) for name, arg in kwargs.items()]
        return Brackets(f"{self.line(function)}(", items, ")")

    def construct(self, kind: Any, arguments: dict[str, Any]) -> Brackets:
        """A call of a class, without the arguments that are its defaults."""
        defaults = _defaults(kind)
        given = {k: v for k, v in arguments.items() if not _same(v, defaults.get(k))}
        return self.call(kind, *(given.pop(k) for k in _LISTS_FIRST if k in given), **given)

    def module(self, name: str) -> str:
        """What a module is called once imported."""
        self._modules.add(name)
        return _ALIASES.get(name, name)

    def name(self, module: str, name: str) -> Code:
        """Something imported from a module."""
        self._names[module].add(name)
        return Code(name)

    def imports(self) -> str:
        """The standard library's, then the others."""
        blocks = []
        for standard in (True, False):
            modules, sources = (
                sorted(m for m in names if (m in sys.stdlib_module_names) == standard)
                for names in (self._modules, self._names)
            )
            lines = [
                f"import {m} as {_ALIASES[m]}" if m in _ALIASES else f"import {m}" for m in modules
            ]
            lines += [f"from {m} import {', '.join(sorted(self._names[m]))}" for m in sources]
            blocks.append("\n".join(lines))
        return "\n\n".join(filter(None, blocks))

    def definitions(self) -> list[str]:
        """The code of Foldwise's own functions and classes that the expressions name."""
        return [f"\n{code}\n" for code in self._copied.values()]

    def expression(self, value: Any) -> Code | Brackets:
        """For plain data, estimators, splitters, scorers and the functions that they hold."""
        match value:
            case Code() | Brackets():
                return value
            case np.generic():
                return self.expression(value.item())
            case str():
                return Code(_quoted(value))
            case float() if not math.isfinite(value):
                return Code(f'float("{value}")')
            case None | int() | float() | range() | operator.methodcaller() | operator.attrgetter():
                return self._by_repr(value)
            case list():
                return Brackets("[", self._items(value), "]")
            case tuple() if len(value) == 1:
                return Code(f"({self.line(value[0])},)")
            case tuple():
                return Brackets("(", self._items(value), ")")
            case dict():
                pairs = [(f"{self.line(k)}: ", self.expression(v)) for k, v in value.items()]
                return Brackets("{", pairs, "}")
            case partial():
                return self.call(partial, value.func, *value.args, **value.keywords)
        return self._object(value)

    def _items(self, values: Iterable[Any]) -> list[tuple[str, Code | Brackets]]:
        return [("", self.expression(value)) for value in values]

    def _by_repr(self, value: Any) -> Code:
        if type(value).__module__ == "operator":
            self.module("operator")
        return Code(repr(value))

    def _object(self, value: Any) -> Code | Brackets:
        if isinstance(value, type | np.ufunc) or inspect.isroutine(value) or value is np.ravel:
            return self._reference(value)
        if value is pd.NA:
            return Code(f"{self.module('pandas')}.NA")
        if private.has_parts(value):
            parts = private.scorer_parts(value)
            options = {"response_method": parts.response_method} | parts.options
            errors = {"greater_is_better": False} if parts.sign < 0 else {}
            return self.call(make_scorer, parts.metric, **errors, **options)
        if hasattr(value, "get_params"):
            return self.construct(type(value), value.get_params(deep=False))
        names = inspect.signature(type(value)).parameters
        return self.construct(type(value), {name: getattr(value, name) for name in names})

    def _reference(self, value: Any) -> Code:
        """By the shortest path that offers it, which is the public one."""
        name, parts = value.__name__, value.__module__.split(".")
        if parts[0] == "foldwise":
            self._copy(value.__module__)
            return Code(name)
        if parts[0] in _ALIASES:
            owner = "DataFrame." if getattr(pd.DataFrame, name, None) is value else ""
            return Code(f"{self.module(parts[0])}.{owner}{name}")
        if name in ENTRIES and (switch := ENTRIES[name].enabled_by):
            self.name("sklearn.experimental", switch)
        paths = (".".join(parts[:end]) for end in range(1, len(parts) + 1))
        return self.name(next(p for p in paths if vars(sys.modules[p]).get(name) is value), name)

    def _copy(self, module: str) -> None:
        """Take in a module of ours, which must import only libraries, all before its code."""
        code = inspect.getsource(sys.modules[module])
        start = 0
        for node in ast.parse(code).body:
            if isinstance(node, ast.Import):
                self._modules.update(each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom):
                self._names[str(node.module)].update(each.name for each in node.names)
            else:
                continue
            start = node.lineno if node.end_lineno is None else node.end_lineno
        self._copied[module] = "\n".join(code.splitlines()[start:]).strip()


def _defaults(kind: type) -> dict[str, Any]:
    """Of the bases too, since XGBoost's classes pass most arguments on to theirs."""
    return {
        name: parameter.default
        for base in reversed(kind.__mro__)
        for name, parameter in inspect.signature(base.__init__).parameters.items()  # type: ignore[misc]
    }


def _same(value: Any, default: Any) -> bool:
    return type(value) is type(default) and repr(value) == repr(default)


def _quoted(text: str) -> str:
    literal = repr(str(text))
    return literal if '"' in text or "'" in text else f'"{literal[1:-1]}"'


def _flat(node: Code | Brackets) -> str:
    if isinstance(node, Code):
        return node
    return node.opening + ", ".join(p + _flat(item) for p, item in node.items) + node.closing


def _lay_out(node: Code | Brackets, start: str, indent: str) -> str:
    line = indent + start + _flat(node)
    if isinstance(node, Code) or len(line) < WIDTH:
        return line
    if len(node.items) == 1 and isinstance(only := node.items[0][1], Brackets):
        return _lay_out(only, start + node.opening + node.items[0][0], indent) + node.closing
    inner = indent + _INDENT
    together = inner + _flat(node._replace(opening="", closing=""))
    if node.opening.endswith("(") and len(together) <= WIDTH:
        return "\n".join([indent + start + node.opening, together, indent + node.closing])
    lines = [_lay_out(item, prefix, inner) + "," for prefix, item in node.items]
    if node.opening == "[" and all(isinstance(item, Code) for _, item in node.items):
        lines = _filled(lines)
    return "\n".join([indent + start + node.opening, *lines, indent + node.closing])


def _filled(lines: list[str]) -> list[str]:
    filled = lines[:1]
    for line in lines[1:]:
        joined = f"{filled[-1]} {line.lstrip()}"
        filled[-1:] = [joined] if len(joined) <= WIDTH else [filled[-1], line]
    return filled

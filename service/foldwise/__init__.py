"""Foldwise: tune and serve scikit-learn models over HTTP."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foldwise.errors import FoldwiseError

if TYPE_CHECKING:
    from foldwise.client import Client
    from foldwise.search.shared_grid_search import SharedGridSearchCV

__version__ = "0.2.0"
__all__ = ["Client", "FoldwiseError", "SharedGridSearchCV"]

# Imported on first use, so that the client and the command start without scikit-learn or pandas.
_MODULES = {"Client": "client", "SharedGridSearchCV": "search.shared_grid_search"}


def __getattr__(name: str) -> Any:
    if name == "schemas":
        return import_module("foldwise.schemas")
    if name in _MODULES:
        return getattr(import_module(f"foldwise.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'foldwise' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "schemas"})

"""The requests and replies of the HTTP API, as pydantic models: one module for each noun."""

from importlib import import_module
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    """Load a module on first use, so that `foldwise.schemas.jobs` needs no import of its own."""
    try:
        return import_module(f"{__name__}.{name}")
    except ModuleNotFoundError:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}") from None

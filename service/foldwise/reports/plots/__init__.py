"""Pictures of a job, as SVG or PNG. To add one, write a function under `@plot`."""

from foldwise.reports.plots import candidates, importances, parameters, predictions  # noqa: F401
from foldwise.reports.plots.registry import available, draw, needs

__all__ = ["available", "draw", "needs"]

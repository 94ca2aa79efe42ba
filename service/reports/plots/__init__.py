"""Pictures of a job, as SVG or PNG. To add one, write a function under `@plot`."""

from service.reports.plots import candidates, importances, parameters, predictions  # noqa: F401
from service.reports.plots.registry import available, draw, needs

__all__ = ["available", "draw", "needs"]

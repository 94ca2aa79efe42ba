"""Pictures of a job, as SVG or PNG. To add one, write a function under `@plot`."""

from foldwise.reports.plots import (  # noqa: F401
    candidates,
    importances,
    parameters,
    predictions,
    probabilities,
)
from foldwise.reports.plots.registry import available, draw, needs

__all__ = ["available", "draw", "needs"]

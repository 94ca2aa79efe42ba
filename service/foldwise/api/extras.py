"""Turns predict's `interval` and `explain` into what adds their fields to a reply."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from foldwise.api import estimates
from foldwise.api.services import Services
from foldwise.errors import Invalid
from foldwise.jobs.explanations import Explanations
from foldwise.schemas.common import Notice
from foldwise.serving.extras import Extra
from foldwise.serving.intervals import Intervals
from foldwise.serving.loaded_model import LoadedModel, Piece
from foldwise.tables.rows import Values


class ExtraOptions(Protocol):
    """These options, in a JSON body or in the query."""

    @property
    def interval(self) -> float | None: ...

    @property
    def explain(self) -> bool | None: ...


class Extras(NamedTuple):
    """What a request asked for besides predictions."""

    makers: list[Callable[[Values, np.ndarray], Extra]]
    warnings: list[Notice]
    explains: bool

    def added_to(self, piece: Piece) -> Piece:
        assert piece.values is not None
        given = (piece.values, piece.answers["predictions"])
        return piece._replace(extras=[make(*given) for make in self.makers])


async def requested_extras(
    services: Services, loaded: LoadedModel, *sources: ExtraOptions | None
) -> Extras | None:
    """None if no source of options asks for any. A model's first interval waits for a few fits."""
    level = next((each.interval for each in sources if each and each.interval), None)
    extras = Extras([], [], any(each and each.explain for each in sources))
    if level:
        if loaded.model.task != "regression":
            raise Invalid("Intervals are for regressors. Ask for probabilities.", "interval")
        if loaded.calibration is None:
            read = services.artifacts.calibration
            loaded.calibration = await services.on_pool(read, loaded.model, memory=estimates.PIECE)
        extras.makers.append(intervals := Intervals(loaded.calibration, level))
        extras.warnings.extend(intervals.warnings)
    if extras.explains:
        extras.makers.append(Explanations(services.explainers, loaded))
    return extras if extras.makers else None

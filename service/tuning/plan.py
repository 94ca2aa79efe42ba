"""Which candidates are best run together."""

from collections.abc import Sequence

from service.tuning.work import Work


def plan(work: Work, candidates: Sequence[dict]) -> list[tuple[int, ...]]:
    """Groups of candidate positions to run together on any one split."""
    return [(position,) for position in range(len(candidates))]

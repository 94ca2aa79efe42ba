"""Which candidates are best run together."""

from collections.abc import Hashable, Iterable, Sequence

from foldwise.engine.candidates import CandidatePipeline, CandidateReader
from foldwise.engine.search_data import SearchData
from foldwise.engine.sweeps import sharing


def plan(data: SearchData, candidates: Sequence[dict]) -> list[tuple[int, ...]]:
    """Groups of candidate positions to run together on any one split, in the order to run them.

    Groups with the same prefix, or the same start of one, are adjacent, the costliest first.
    """
    return group(map(CandidateReader(data.estimator).read, candidates))


def group(recipes: Iterable[CandidatePipeline | None]) -> list[tuple[int, ...]]:
    """`plan`, for candidates that have been read. Those that could not be come last, alone."""
    numbers: dict[Hashable, int] = {}
    members: dict[tuple[tuple[int, ...], Hashable], list[int]] = {}
    costs: dict[Hashable, float] = {}
    unread = []
    for position, recipe in enumerate(recipes):
        if recipe is None:
            unread.append((position,))
            continue
        shared = sharing(recipe.model)
        path = tuple([numbers.setdefault(step.identity, len(numbers)) for step in recipe.prefix])
        key = (path, shared.group)
        members.setdefault(key, []).append(position)
        costs[key] = max(costs.get(key, 0.0), shared.cost)
    ordered = sorted(members, key=lambda key: (key[0], -costs[key]))
    return [tuple(members[key]) for key in ordered] + unread

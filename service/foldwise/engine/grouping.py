"""Sorts a search's candidates into groups that share work, and orders the groups."""

from collections.abc import Hashable, Iterable

from foldwise.engine.candidates import CandidatePipeline, CandidateReader
from foldwise.engine.search_data import SearchData
from foldwise.engine.sweeps import sharing

GroupKey = tuple[tuple[Hashable, ...], Hashable]  # of the prefix's steps, and of the model


def group_key(pipeline: CandidatePipeline | None) -> GroupKey | None:
    """Equal for candidates that have one prefix, and whose models one sweep or one fit serves."""
    if pipeline is None:
        return None
    return tuple([step.identity for step in pipeline.prefix]), sharing(pipeline.model).group_key


def plan(data: SearchData, candidates: Iterable[dict]) -> list[tuple[int, ...]]:
    """Groups of candidate positions to run together on any one split, in the order to run them.

    Groups with the same prefix, or the same start of one, are adjacent, the costliest first.
    Candidates that only the whole pipeline can make sense of come last, each alone.
    """
    members: dict[GroupKey, list[int]] = {}
    costs: dict[GroupKey, float] = {}
    unread: list[tuple[int, ...]] = []
    for position, pipeline in enumerate(map(CandidateReader(data.estimator).read, candidates)):
        if pipeline and (key := group_key(pipeline)):
            members.setdefault(key, []).append(position)
            costs[key] = max(costs.get(key, 0.0), sharing(pipeline.model).cost)
        else:
            unread.append((position,))
    steps = dict.fromkeys(step for prefix, _ in members for step in prefix)
    order = {step: number for number, step in enumerate(steps)}
    ordered = sorted(members, key=lambda key: ([order[step] for step in key[0]], -costs[key]))
    return [tuple(members[key]) for key in ordered] + unread

"""Racing: score candidates split by split, and drop those that have no real chance.

`run` races any round, so a strategy that proposes rounds of its own can call it for each.
`survivors` is the rule alone, and `recheck` gives two of those that it dropped another chance. The
constants were chosen on simulated searches; check a change with
`python -m benchmarks.strategies --part simulation`.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from foldwise.problem.roles import in_time_order
from foldwise.schemas.spec import JobSpec
from foldwise.search.trials import Decide, Evaluate, Round, Trial, mean_scores, score_table

MOST_STAGES = 10

_STANDARD_ERRORS = 1.2  # how far behind the leader a candidate must be to be dropped
_POOLED_WEIGHT = 2  # the others' spread counts as this many degrees of freedom of one's own
_EARLY_SURVIVORS = 3  # kept through the first third, while spreads are poorly known
_LEAST_ROWS = 10  # of test rows, before any candidate is judged
_RECHECKED = 2


def run(whole: Round, spec: JobSpec, evaluate: Evaluate, decide: Decide) -> list[Trial]:
    """A trial for each candidate of the round. Those that were dropped lack some splits."""
    plan = stages(len(whole.splits), in_time_order(spec))
    everyone = alive = list(range(len(whole.candidates)))

    def score(now: Sequence[int], later: Sequence[int]) -> list[Trial]:
        dropped = sorted(set(everyone).difference(alive))
        return evaluate(replace(whole, only_splits=now, dropped=dropped, later_splits=later))

    def judge(trials: list[Trial], past: list[list[int]]) -> list[int]:
        scores = _stage_means([trials[index] for index in alive], past)
        rows = sum(len(whole.splits[split].test) for stage in past for split in stage)
        kept = survivors(scores, len(plan), rows, keep_close=spec.select != "best")
        return [alive[position] for position in kept]

    done = 0
    while done < len(plan) - 1 and len(alive) > 1:
        trials = score(plan[done], _joined(plan[done + 1 :]))
        done += 1
        name = f"round {whole.iteration}: racing after stage {done}"
        alive = decide(name, partial(judge, trials, plan[:done]))
    trials = score(_joined(plan[done:]), ())
    if done and not np.isfinite(mean_scores(trials)).any():
        # Every survivor has failed, so those that were dropped for their scores get their chance.
        alive = [index for index in everyone if not trials[index].error]
        trials = score(_joined(plan), ())
    return trials


def recheck(
    whole: Round, spec: JobSpec, evaluate: Evaluate, decide: Decide, trials: list[Trial]
) -> list[Trial]:
    """After `run`, try the closest of the dropped candidates where the winner did worst.

    A winner that is best on most splits and far worse on a few, as an overconfident model is under
    log loss, may have led only because those few came late. A candidate goes on, from the winner's
    worst stage up, for as long as it is ahead on the splits that both have.
    """
    means = mean_scores(trials)
    if not np.isfinite(means).any():
        return trials
    plan = stages(len(whole.splits), in_time_order(spec))

    def start() -> dict[str, Any]:
        scores = _stage_means(trials, plan)
        winner = int(np.nanargmax(means))
        known = np.isfinite(scores).sum(axis=1)
        dropped = [c for c, t in enumerate(trials) if not (t.complete or t.error) and known[c]]
        # Those that lasted longer were closer, and their gaps are better known.
        dropped.sort(key=lambda c: np.nanmean(scores[winner] - scores[c]) / known[c])
        return {
            "winner": winner,
            "worst first": np.argsort(scores[winner], kind="stable").tolist(),
            "stages done": [[c, int(known[c])] for c in dropped[:_RECHECKED]],
            "out": [c for c, trial in enumerate(trials) if not trial.complete],
        }

    first = decide(f"round {whole.iteration}: rechecking", start)
    done = {candidate: set(range(count)) for candidate, count in first["stages done"]}

    def score(splits: Sequence[int]) -> list[Trial]:
        dropped = [candidate for candidate in first["out"] if candidate not in done]
        return evaluate(replace(whole, only_splits=splits, dropped=dropped))

    for stage in first["worst first"]:
        if tried := [candidate for candidate in done if stage not in done[candidate]]:
            scores = _stage_means(score(plan[stage]), plan)
            for candidate in tried:
                done[candidate].add(stage)
                lead = (scores[candidate] - scores[first["winner"]])[sorted(done[candidate])].mean()
                if not lead > 0 and len(done[candidate]) < len(plan):
                    del done[candidate]
    return score(())


def stages(splits: int, in_time: bool = False) -> list[list[int]]:
    """The positions of the splits that are scored between one judgement and the next.

    Many splits are dealt out like cards, so that each stage has rows from all over the table.
    Splits in time order grow, so those in the middle, which are the most typical, come first.
    """
    count = min(splits, MOST_STAGES)
    order = list(range(count))
    if in_time:
        order.sort(key=lambda first: (abs(2 * first - (count - 1)), -first))
    return [list(range(first, splits, count)) for first in order]


def survivors(scores: np.ndarray, stages: int, rows: int, keep_close: bool = False) -> list[int]:
    """The positions of the candidates that may still end with the best mean.

    `scores` has a row for each candidate and a column for each stage so far, of `stages` in all,
    over `rows` test rows. `keep_close` also keeps those that may end within one standard error of
    the best. A candidate that has failed never survives.
    """
    scored = np.flatnonzero(np.isfinite(scores).all(axis=1))
    if len(scored) < 2 or rows < _LEAST_ROWS:
        return scored.tolist()
    ranked = scored[np.argsort(-scores[scored].mean(axis=1), kind="stable")]
    done = scores.shape[1]
    if done == 1:
        # One score says nothing of noise. The better half goes on, with all that tie with it.
        last = min(max(math.ceil(len(ranked) / 2), _EARLY_SURVIVORS), len(ranked)) - 1
        kept = (scores[ranked, 0] >= scores[ranked[last], 0]) | keep_close
        return sorted(ranked[kept].tolist())
    margin = scores[ranked[0]].std(ddof=1) / math.sqrt(stages) if keep_close else 0.0
    kept = _best_case(scores[ranked] - scores[ranked[0]], stages) >= -margin
    if done <= stages / 3:
        kept[:_EARLY_SURVIVORS] = True
    return sorted(ranked[kept].tolist())


def _best_case(differences: np.ndarray, stages: int) -> np.ndarray:
    """How far ahead of the leader, the first row, each candidate's final mean might be."""
    candidates, done = differences.shape
    own = differences.var(axis=1, ddof=1)
    pooled = own.sum() / max(candidates - 1, 1)
    variance = ((done - 1) * own + _POOLED_WEIGHT * pooled) / (done - 1 + _POOLED_WEIGHT)
    # The stages so far are part of the final mean, so only the rest of it is uncertain.
    error = np.sqrt(variance / done * (1 - done / stages))
    return differences.mean(axis=1) + _STANDARD_ERRORS * error


def _stage_means(trials: Sequence[Trial], plan: Sequence[Sequence[int]]) -> np.ndarray:
    """A row for each trial and a column for each stage, NaN where a split has no score."""
    table = score_table(trials)
    return np.column_stack([table[:, stage].mean(axis=1) for stage in plan])


def _joined(plan: Sequence[Sequence[int]]) -> list[int]:
    return [split for stage in plan for split in stage]

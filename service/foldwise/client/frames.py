"""Candidates as a DataFrame."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from foldwise.schemas.results import Candidate, Scores

if TYPE_CHECKING:
    import pandas as pd


def results_frame(candidates: Sequence[Candidate]) -> "pd.DataFrame":
    """Under the column names of `cv_results_`. The index is each candidate's own."""
    import pandas as pd

    index = [each.index for each in candidates]
    keys = dict.fromkeys(key for each in candidates for key in each.params)
    settings = {f"param_{key}": [each.params.get(key) for each in candidates] for key in keys}
    settings["params"] = [each.params for each in candidates]
    parts = [
        pd.DataFrame(settings, index, dtype=object),  # or 1 would become 1.0
        pd.DataFrame([_numbers(each) for each in candidates], index, dtype=float),
        pd.DataFrame([_standing(each) for each in candidates], index).convert_dtypes(),
    ]
    return pd.concat(parts, axis=1)


def _numbers(candidate: Candidate) -> dict[str, float | None]:
    row = {"mean_fit_time": candidate.fit_seconds}
    for metric, scores in candidate.scores.items():
        row |= _scores(scores, _suffix(candidate, metric))
    return row


def _scores(scores: Scores, name: str) -> dict[str, float | None]:
    row: dict[str, float | None] = {}
    for part, splits, mean, std in (
        ("test", scores.splits, scores.mean, scores.std),
        ("train", scores.train_splits, scores.train_mean, scores.train_std),
    ):
        if splits is not None:
            row |= {f"split{at}_{part}_{name}": score for at, score in enumerate(splits)}
            row |= {f"mean_{part}_{name}": mean, f"std_{part}_{name}": std}
    return row


def _standing(candidate: Candidate) -> dict[str, Any]:
    row = {
        f"rank_test_{_suffix(candidate, next(iter(candidate.scores)))}": candidate.rank,
        "tied_with_best": candidate.tied_with_best,
        "error": candidate.error,
    }
    halving = {"iter": candidate.iteration, "n_resources": candidate.n_resources}
    return row | halving if candidate.n_resources else row


def _suffix(candidate: Candidate, metric: str) -> str:
    return metric if len(candidate.scores) > 1 else "score"

"""The one CSV writer, and `cv_results_` through it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
import pandas as pd

from foldwise.diagnostics.formatting import value_text
from foldwise.reports.formulas import escape_formula
from foldwise.schemas.jobs import Job
from foldwise.search.results import Leaderboard, mean_and_std, rank
from foldwise.search.trials import Trial, score_table


def frame_csv(frame: pd.DataFrame, header: bool = True) -> bytes:
    """UTF-8, with an apostrophe before any text that a spreadsheet would take for a formula."""
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype == np.float64 and len(frame):
            values = _float_texts(np.ascontiguousarray(frame.iloc[:, position]))
        elif dtype.kind not in "biufmM":
            values = [escape_formula(value) for value in frame.iloc[:, position].tolist()]
        else:
            continue
        safe.isetitem(position, pd.Series(values, index=frame.index, dtype=object))
    names = [escape_formula(str(name)) for name in frame.columns]
    # With this line ending, a value that holds either half of it is quoted.
    return safe.to_csv(index=False, header=header and names, lineterminator="\r\n").encode()


def _float_texts(numbers: np.ndarray) -> list[Any]:
    """Each number as its `repr`, far sooner than by pandas. Any that JSON respells is left."""
    listed = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    texts: list[Any] = listed[1:-1].split(",")
    sizes = np.abs(numbers)
    for at in np.flatnonzero(~((sizes >= 1e-4) & (sizes < 1e15)) & (sizes != 0)).tolist():
        texts[at] = numbers.item(at)
    return texts


def results_csv(trials: Sequence[Trial], job: Job) -> bytes:
    """`cv_results_`, under scikit-learn's column names and in its order.

    `status` follows if some candidate is unfinished, and `error` if some failed.
    """
    columns: dict[str, Any] = {}
    if job.spec.search.kind == "halving":
        columns["iter"] = [trial.iteration for trial in trials]
        columns["n_resources"] = [trial.n_resources for trial in trials]
    columns |= _times(trials) | _params(trials)
    complete, metrics = Leaderboard(trials, job).complete, job.spec.metrics
    for index, metric in enumerate(metrics):
        name = metric if len(metrics) > 1 else "score"
        columns |= _scores(score_table(trials, index), f"test_{name}")
        ranks = rank(columns[f"mean_test_{name}"], complete)
        columns[f"rank_test_{name}"] = pd.arrays.IntegerArray(ranks, ~complete)
        if job.spec.return_train_score:
            columns |= _scores(score_table(trials, index, train=True), f"train_{name}")
    if not complete.all():
        columns["status"] = [trial.status for trial in trials]
    if any(errors := [trial.error for trial in trials]):
        columns["error"] = errors
    return frame_csv(pd.DataFrame(columns))


def _times(trials: Sequence[Trial]) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {}
    cells = [cell for trial in trials for cell in trial.cells]
    for stage in ("fit", "score"):
        seconds = np.array([getattr(cell, f"{stage}_seconds", np.nan) for cell in cells])
        mean, std = mean_and_std(seconds.reshape(len(trials), -1 if cells else 1))
        columns |= {f"mean_{stage}_time": mean, f"std_{stage}_time": std}
    return columns


def _params(trials: Sequence[Trial]) -> dict[str, list[str]]:
    """As text, or a column would show 1 and 1.0 alike."""
    settings = [trial.params for trial in trials]
    keys = dict.fromkeys(key for params in settings for key in params)
    return {
        f"param_{key}": [value_text(params[key]) if key in params else "" for params in settings]
        for key in keys
    } | {"params": [value_text(params) for params in settings]}


def _scores(table: np.ndarray, name: str) -> dict[str, np.ndarray]:
    mean, std = mean_and_std(table)
    splits = {f"split{index}_{name}": column for index, column in enumerate(table.T)}
    return splits | {f"mean_{name}": mean, f"std_{name}": std}

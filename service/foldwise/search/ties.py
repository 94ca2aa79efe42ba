"""The corrected resampled t-test of Nadeau and Bengio, between candidates on the same splits."""

import math

import numpy as np
from scipy.special import stdtr

from foldwise.schemas.common import Params
from foldwise.schemas.jobs import Job

SIGNIFICANCE = 0.05
_UNFIT_SPLITTERS = {
    "leave_one_out": "leave-one-out scores a single row per split, on almost the same model",
    "time_series": "time-series splits grow and follow one another, so they are not exchangeable",
}


def obstacle(job: Job, n_splits: int) -> str | None:
    """Why the test does not apply to this job, if it does not."""
    if n_splits < 2:
        return "there is only one split"
    return _UNFIT_SPLITTERS.get(getattr(job.spec.cv, "kind", "kfold"))


def p_values(differences: np.ndarray, job: Job) -> np.ndarray:
    """Two-sided, for each row of differences in score between two candidates.

    Splits share training rows, so the plain t-test's variance `1/k` gains `n_test/n_train`.
    """
    splits = differences.shape[1]
    mean = np.abs(differences.mean(axis=1))
    variance = differences.var(axis=1, ddof=1) * (1 / splits + _test_to_train(job, splits))
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where(mean == 0, 0.0, mean / np.sqrt(variance))
    return 2 * stdtr(splits - 1, -t)


def _test_to_train(job: Job, splits: int) -> float:
    cv, rows = job.spec.cv, job.rows.train
    arguments: Params = {"kind": "kfold"} if isinstance(cv, int) else cv.model_dump()
    if "shuffle_split" not in arguments["kind"]:
        return 1 / (arguments.get("n_splits", splits) - 1)
    test, train = arguments["test_size"], arguments["train_size"]
    if test is None and train is None:
        test = 0.1
    test = math.ceil(test * rows) if isinstance(test, float) else test
    train = math.floor(train * rows) if isinstance(train, float) else train
    return (test or rows - train) / (train or rows - test)

import io

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_predict

from foldwise.diagnostics.predictions import split_predictions
from tests.made_tables import numeric_table, pipeline_of, problem_of


def stored(problem):
    parts = [*range(len(problem.splits)), None]
    frame = pd.concat([split_predictions(problem, {}, part) for part in parts], ignore_index=True)
    return pd.read_parquet(io.BytesIO(frame.to_parquet()))


@pytest.mark.parametrize(
    ("labels", "estimator", "confidences"),
    [
        (("a", "b", "c"), "GaussianNB", ["probability_a", "probability_b", "probability_c"]),
        ((False, True), "SVC", ["decision_False", "decision_True"]),
        (None, "Ridge", []),
    ],
)
def test_predictions_are_out_of_fold_and_survive_parquet(labels, estimator, confidences):
    table = numeric_table(60, labels)
    problem = problem_of(table, estimator, cv=3, refit_on="all")
    frame, train, held = stored(problem).set_index("row"), problem.train, problem.holdout
    assert list(frame) == ["part", "split", "actual", "predicted", "weight", *confidences]
    assert frame.actual.sort_index().tolist() == table.frame.target.tolist()
    assert frame.split.isna().equals(frame.part == "holdout")
    expected = cross_val_predict(problem.search_data.estimator, train.X, train.y, cv=3)
    assert frame.predicted[train.positions].tolist() == pytest.approx(expected.tolist())
    expected = pipeline_of(problem).predict(held.X)
    assert frame.predicted[held.positions].tolist() == pytest.approx(expected.tolist())
    if confidences:
        assert frame[confidences].to_numpy().argmax(axis=1).tolist() == list(
            map(labels.index, frame.predicted)
        )


def test_a_class_that_a_fold_never_saw_has_probability_zero():
    table = numeric_table(60, ("b", "c"), day=np.arange(60))
    table.frame.loc[40:43, "target"] = "a"
    frame = stored(problem_of(table, "GaussianNB", order_by="day", cv=2))
    assert not frame.probability_a[frame.split == 0].any()
    assert frame.filter(like="probability").sum(axis=1).tolist() == pytest.approx([1] * len(frame))

import csv
import io

import numpy as np
import pandas as pd
import pytest

from foldwise.reports.csv import frame_csv, results_csv
from tests.finished import job_of, made_up, trials_of
from tests.made_tables import problem_of, stock_search


def rows_of(data):
    return list(csv.reader(io.StringIO(data.decode(), newline="")))


@pytest.mark.parametrize("dtype", ["str", object, "category"])
@pytest.mark.parametrize(
    "text", ["=1+1", "+a", "-1+1", "@a", "\t=1", "\r=1", "  =1", "＝1", "-1\n=2"]
)
def test_text_cannot_become_a_formula(text, dtype):
    frame = pd.DataFrame({text: pd.Series([text], dtype=dtype)})
    assert rows_of(frame_csv(frame)) == [[f"'{text}"]] * 2
    assert frame.iloc[0, 0] == text


def test_signs_that_cannot_run_stay_as_they_are():
    labels = ["+", "-", "++", "+/-", "=", "-5%"]
    assert rows_of(frame_csv(pd.DataFrame({"+": labels}))) == [["+"], *([x] for x in labels)]


def test_numbers_and_plain_text_stay_as_they_are():
    mixed = pd.Series([-1, "-2.5e-3", None], dtype=object)
    frame = pd.DataFrame({"n": [-1.5, 2, np.nan], "m": mixed, "t": ["a\r=b", '甜,"', "a-b"]})
    expected = [["-1.5", "-1", "a\r=b"], ["2.0", "-2.5e-3", '甜,"'], ["", "", "a-b"]]
    assert rows_of(frame_csv(frame, header=False)) == expected


def test_results_are_cv_results():
    problem = problem_of(
        param_grid={"model__n_neighbors": [1, 3, 9]},
        scoring=["accuracy", "neg_log_loss"],
        return_train_score=True,
        cv=3,
    )
    data = results_csv(trials_of(problem), job_of(problem))
    ours = pd.read_csv(io.BytesIO(data))
    stock = pd.DataFrame(stock_search(problem).cv_results_)
    assert list(ours) == list(stock)
    compared = stock.filter(regex="test|train|param_").columns
    np.testing.assert_allclose(ours[compared], stock[compared].astype(float), rtol=1e-14)


def test_results_of_a_running_job_keep_1_and_1_point_0_apart():
    job = job_of(problem_of(cv=2))
    trials = [made_up([1, 1], {"max_features": 1}), made_up([1, None], {"max_features": 1.0})]
    found = pd.read_csv(io.BytesIO(results_csv(trials, job)), dtype=str).fillna("")
    assert found.param_max_features.tolist() == ["1", "1.0"]
    assert found.rank_test_score.tolist() == ["1", ""]
    assert len(rows_of(results_csv([], job))) == 1


def test_numbers_are_spelt_as_pandas_spells_them():
    rng = np.random.default_rng(0)
    drawn = rng.normal(size=4000) * 10.0 ** rng.integers(-8, 20, 4000)
    edges = [0.0, -0.0, 1.0, 1e-4, 1e15, 1e16, 5e-324, np.inf, -np.inf, np.nan]
    frame = pd.DataFrame({"x": [*drawn, *drawn.round(2), *edges]})
    for each in (frame, frame.assign(y=frame.x[::-1].to_numpy()), frame[:0]):
        assert frame_csv(each) == each.to_csv(index=False, lineterminator="\r\n").encode()

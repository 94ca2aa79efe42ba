import numpy as np
import pandas as pd
import pytest

from foldwise.problem.prepare import prepare
from foldwise.schemas.spec import JobSpec
from foldwise.settings import Settings
from tests.made_tables import messy_table, numeric_table, problem_of, table_of


def said(code, frame, estimator="SVC", **fields):
    warnings = problem_of(table_of(frame), estimator, **fields).warnings
    return " ".join(each.message for each in warnings if each.code == code)


@pytest.mark.parametrize(
    "leak",
    [
        lambda yes, noise: np.where(yes, "left", "stayed"),
        lambda yes, noise: yes + noise / 100,
        lambda yes, noise: np.where(yes, noise, np.nan),
        lambda yes, noise: 2 * (noise > 0) + yes,
    ],
    ids=["renamed", "threshold", "only known for one class", "finer code"],
)
def test_a_column_that_settles_the_class(leak):
    frame = numeric_table(200).frame
    frame["later"] = leak(frame.target == "yes", frame.c)
    assert said("target_leak", frame).startswith("'later' all but")


def test_a_column_or_a_sum_that_gives_an_amount():
    frame = numeric_table(200, None).frame
    assert said("target_leak", frame.assign(log=np.exp(frame.target)), "Ridge").startswith("'log'")
    assert said("target_leak", frame.assign(target=frame.a + frame.c), "Ridge").startswith(
        "'a', 'c' add"
    )


@pytest.mark.parametrize("seed", range(5))
def test_honest_tables_are_left_in_peace(seed):
    for table, estimator in [
        (messy_table(seed=seed), "SVC"),
        (messy_table(task="regression", seed=seed), "Ridge"),
        (numeric_table(300, ["no"] * 19 + ["yes"], seed, flag=np.arange(300) % 2), "SVC"),
    ]:
        codes = {each.code for each in problem_of(table, estimator).warnings}
        assert not codes & {"target_leak", "duplicate_rows"}


@pytest.mark.parametrize(
    "fields", [{}, {"holdout": None}, {"holdout": None, "cv": {"kind": "leave_one_out"}}]
)
def test_duplicates_on_both_sides(fields):
    frame = numeric_table(101).frame
    assert "duplicates" in said("duplicate_rows", pd.concat([frame, frame]), **fields)
    assert "flatters" in said(
        "duplicate_rows", pd.concat([frame] * 2), **fields, duplicates="apart"
    )


def test_duplicates_that_stay_together_or_come_by_chance():
    frame = numeric_table(100).frame
    assert not said("duplicate_rows", pd.concat([frame, frame]).reset_index(), groups="index")
    assert not said("duplicate_rows", frame.assign(a=frame.a > 0, b=frame.b > 0, c=frame.c > 0))


@pytest.mark.parametrize("role", [{"order_by": "t"}, {"cv": {"kind": "predefined", "column": "t"}}])
def test_copies_that_cannot_stay_together_get_advice_that_works(role):
    frame = pd.concat([numeric_table(100).frame] * 2)
    parted = said("duplicate_rows", frame.assign(t=np.arange(200) // 10), **role)
    assert "Remove them" in parted and "together" not in parted
    assert not said("duplicate_rows", frame.assign(t=frame.index // 10), **role)


def test_copies_in_a_test_table_are_not_said_to_stay_together():
    frame = numeric_table(400).frame
    train, test = pd.concat([frame[:380]] * 2), frame[375:]
    spec = JobSpec(dataset="a", target="target", estimator="SVC", holdout={"dataset": "b"})
    warnings = prepare(spec, table_of(train), Settings(), test=table_of(test)).warnings
    together, leaked = (each.message for each in warnings if each.code == "duplicate_rows")
    assert together.startswith("380 rows") and leaked.startswith("5 of the test table's rows")


def test_a_time_too_coarse_to_part_the_rows():
    frame = numeric_table(600).frame
    plain = {"order_by": "t", "tied_times": "apart"}
    by_year = said("tied_times", frame.assign(t=np.arange(600) // 300), **plain)
    assert by_year.startswith("Up to 100% of a split's test rows have the same 't'")
    assert not said("tied_times", frame.assign(t=np.arange(600) // 7), **plain)

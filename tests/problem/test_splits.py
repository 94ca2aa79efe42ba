import numpy as np
import pytest
from sklearn import model_selection as stock

from foldwise.errors import Invalid
from foldwise.problem.splits import make_splits
from tests.made_tables import numeric_table, problem_of

WHEN = np.random.default_rng(0).permutation(60) * 1.5
TABLE = numeric_table(labels=("z", "y", "x"), who=[f"p{i % 12}" for i in range(60)], when=WHEN)
GROUPED, SEEDED = {"groups": "who"}, {"random_state": 5}


def pairs(splits):
    return [(list(train), list(test)) for train, test in splits]


@pytest.mark.parametrize(
    ("cv", "fields", "expected"),
    [
        (4, {}, stock.StratifiedKFold(4)),
        (4, {"holdout": None}, stock.StratifiedKFold(4, shuffle=True, **SEEDED)),
        (4, {"target": "when", "estimator": "Ridge"}, stock.KFold(4)),
        (3, GROUPED, stock.StratifiedGroupKFold(3)),
        (3, {"order_by": "when"}, stock.TimeSeriesSplit(3)),
        ({"kind": "kfold", "shuffle": True}, {}, stock.KFold(shuffle=True, **SEEDED)),
        ({"kind": "kfold", "shuffle": False}, {"holdout": None}, stock.KFold()),
        ({"kind": "kfold", "random_state": 1}, {}, stock.KFold(shuffle=True, random_state=1)),
        (
            {"kind": "repeated_kfold", "n_repeats": 2},
            {},
            stock.RepeatedKFold(n_repeats=2, **SEEDED),
        ),
        ({"kind": "repeated_stratified_kfold"}, {}, stock.RepeatedStratifiedKFold(**SEEDED)),
        ({"kind": "leave_one_out"}, {}, stock.LeaveOneOut()),
        ({"kind": "shuffle_split", "test_size": 9}, {}, stock.ShuffleSplit(test_size=9, **SEEDED)),
        ({"kind": "stratified_shuffle_split"}, {}, stock.StratifiedShuffleSplit(**SEEDED)),
        ({"kind": "group_kfold"}, GROUPED, stock.GroupKFold()),
        ({"kind": "leave_one_group_out"}, GROUPED, stock.LeaveOneGroupOut()),
        ({"kind": "time_series", "gap": 2}, {"order_by": "when"}, stock.TimeSeriesSplit(gap=2)),
    ],
)
def test_splits_are_the_stock_splitters(cv, fields, expected):
    problem = problem_of(TABLE, cv=cv, seed=5, **fields)
    rows = problem.train
    groups = TABLE.frame.who.to_numpy()[rows.positions] if "groups" in fields else None
    assert pairs((s.train, s.test) for s in problem.splits) == pairs(
        expected.split(rows.X, rows.y, groups)
    )


@pytest.mark.parametrize("cv", [3, {"kind": "leave_one_out"}])
def test_splits_within_some_rows(cv):
    problem = problem_of(TABLE, cv=cv)
    within = np.arange(47, 10, -1)
    expected = [
        (within[a], within[b]) for a, b in problem.cv.split(within, problem.train.y[within])
    ]
    assert pairs(
        (s.train, s.test) for s in make_splits(problem.cv, problem.train, within)
    ) == pairs(expected)


@pytest.mark.parametrize("stratify", [True, False])
def test_the_holdout_is_train_test_splits(stratify):
    problem = problem_of(TABLE, holdout={"size": 0.3, "stratify": stratify}, seed=9)
    labels = TABLE.frame.target if stratify else None
    train, held = stock.train_test_split(
        TABLE.frame, test_size=0.3, random_state=9, stratify=labels
    )
    assert problem.train.positions.tolist() == train.index.tolist()
    assert problem.holdout.X.equals(held.drop(columns="target").reset_index(drop=True))
    assert problem.holdout.y.tolist() == held.target.tolist()


def test_groups_stay_whole_in_the_holdout():
    problem = problem_of(TABLE, **GROUPED, holdout={"size": 15})
    who = TABLE.frame.who
    assert not set(who[problem.train.positions]) & set(who[problem.holdout.positions])
    assert len(problem.holdout.y) == 15
    assert "who" not in problem.train.X


def test_the_holdout_is_the_latest_rows():
    problem = problem_of(TABLE, order_by="when")
    assert WHEN[[*problem.train.positions, *problem.holdout.positions]].tolist() == sorted(WHEN)


def test_time_series_alone_keeps_the_files_order():
    problem = problem_of(TABLE, cv={"kind": "time_series"})
    assert [*problem.train.positions, *problem.holdout.positions] == list(range(60))
    assert "file_order" in [each.code for each in problem.warnings]


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"cv": 17}, "'x': 16, 'y': 16, 'z': 16. Use 16 folds or fewer"),
        ({"cv": {"kind": "kfold", "n_splits": 49}}, "there are 48"),
        ({"cv": 10, **GROUPED}, "10 training groups, but there are 9"),
        ({"cv": {"kind": "kfold"}, **GROUPED}, "both sides"),
        ({"nested_cv": {"kind": "kfold"}, **GROUPED}, "both sides"),
        ({"cv": {"kind": "group_kfold"}}, "Name their column"),
        ({"cv": {"kind": "kfold"}, "order_by": "when"}, "later rows"),
        ({"order_by": "when", **GROUPED}, "cannot both"),
        ({"order_by": "who"}, "neither dates nor numbers"),
        ({"cv": {"kind": "kfold", "splits": 3}}, "Did you mean 'n_splits'"),
        ({"cv": {"kind": "kfold", "n_splits": "3"}}, "whole number from 2"),
        ({"cv": {"kind": "kfold", "shuffle": 1}}, "true or false"),
        ({"cv": {"kind": "shuffle_split", "test_size": 100}}, "cannot split these 48"),
        ({"cv": {"kind": "time_series", "gap": 100}}, "cannot split these 48"),
        ({"cv": {"kind": "stratified_kfold"}, "target": "when", "estimator": "Ridge"}, "Use kfold"),
        ({"holdout": {"size": 1.0}}, "cannot be 1.0"),
        ({"holdout": {"size": 59}}, "too few"),
        ({"holdout": {"stratify": True}, **GROUPED}, "whole groups"),
        ({"nested_cv": 2, "cv": 12}, "Use 8 folds or fewer"),
    ],
)
def test_refuses(fields, said):
    with pytest.raises(Invalid, match=said):
        problem_of(TABLE, **fields)


@pytest.mark.parametrize(
    ("idle", "said"), [(slice(48, 60), "hold-out"), (slice(8, 16), "test fold")]
)
def test_test_rows_must_weigh_something(idle, said):
    weights = np.ones(60)
    weights[idle] = 0
    table = numeric_table(when=np.arange(60), weight=weights)
    with pytest.raises(Invalid, match=said):
        problem_of(table, "SVC", order_by="when", sample_weight="weight")


def test_a_class_of_one_row_is_reported_and_does_not_stop_the_job():
    problem = problem_of(numeric_table(41, ["a"] * 20 + ["b"] * 20 + ["lone"]))
    assert problem.spec.holdout.stratify is False
    assert [each.code for each in problem.warnings] == ["rare_classes"]
    assert "'lone'" in problem.warnings[0].message

"""On simulated groups, times and copies, the score or the finding beside it holds on fresh data."""

import pickle
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

from foldwise.errors import Invalid
from foldwise.jobs.tasks import run_units
from foldwise.problem.inner_folds import on_split
from foldwise.problem.portable.periods import WholePeriods
from foldwise.schemas.common import Notice
from foldwise.schemas.jobs import Job
from foldwise.search.refit import refit
from tests.finished import finish, job_of, optimistic_splits
from tests.made_tables import numeric_table, problem_of, table_of

NEAREST = {"estimator": "KNeighborsClassifier", "params": {"n_neighbors": 1}}
RMSE = "neg_root_mean_squared_error"


def noise(seed, rows=300):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    return frame.assign(target=rng.choice(["no", "yes"], rows))


def twice(frame):
    return pd.concat([frame, frame]).sample(frac=1, random_state=0)


def patients(seed, count=60, name="patient"):
    """Twelve similar rows for each, and a label that belongs to the patient alone."""
    rng = np.random.default_rng(seed)
    frame = noise(seed, count).assign(**{name: np.arange(count) + 1000 * seed})
    frame = frame.loc[frame.index.repeat(12)].sample(frac=1, random_state=seed)
    frame[list("abc")] += rng.normal(0, 0.02, (len(frame), 3))
    return frame


def periods(first, count, rows=120):
    """Each period has its own level, which `mark` gives away."""
    rng = np.random.default_rng(first)
    period = np.repeat(np.arange(first, first + count), rows)
    level = np.where(period % 2, 3.0, -3.0) + rng.normal(0, 0.3, len(period))
    return pd.DataFrame({"period": period, "mark": period * 1.0, "target": level})


def on_fresh(problem, fresh):
    scorer = problem.search_data.scorers[problem.spec.metrics[0]]
    return scorer(refit(problem, {}).pipeline, fresh[list(problem.train.X)], fresh.target)


def stricter_score(problem, field):
    [trial], job = finish(problem)
    [finding] = optimistic_splits(problem, trial)
    assert finding.code == "optimistic_split" and f'"{field}": "' in finding.message
    reported, strict = map(float, re.findall(r"(?:is|but) (-?[\d.]+)", finding.message))
    assert reported == pytest.approx(abs(job.best_score), rel=1e-3)
    return reported, strict


@pytest.mark.parametrize(
    "fields", [{}, {"holdout": None}, {"cv": {"kind": "shuffle_split"}, "holdout": {"size": 100}}]
)
def test_copies_stay_on_one_side(fields):
    table = table_of(twice(noise(0)))
    problem = problem_of(table, **NEAREST, **fields)
    job, fresh = finish(problem)[1], on_fresh(problem, noise(1, 2000))
    assert problem.spec.duplicates == "together"
    assert job.best_score == pytest.approx(fresh, abs=0.08)
    if problem.holdout:
        assert not set(problem.holdout.X.a) & set(problem.train.X.a)
        assert job.holdout_interval.low < fresh < job.holdout_interval.high
    assert finish(problem_of(table, **NEAREST, **fields, duplicates="apart"))[1].best_score > 0.75


def test_rows_that_coincide_by_chance_are_split_as_scikit_learn_splits_them():
    rng = np.random.default_rng(0)
    coarse = noise(0, 900).round(0)
    kind, age = rng.integers(0, 6, 900), rng.integers(18, 70, 900)
    related = {f"by_kind_{i}": (kind * i) % 7 for i in range(1, 6)} | {"age": age}
    flags = pd.DataFrame(rng.random((400, 13)) < 0.5, columns=[*"abcdefghijkl", "target"])
    for table, choice in (
        ("iris", "apart"),
        (table_of(coarse), "apart"),
        (table_of(related | {"target": coarse.target}), "apart"),
        (table_of(flags), "apart"),
        (table_of(twice(flags)), "together"),
    ):
        assert problem_of(table).spec.duplicates == choice


def test_groups_that_share_a_row_are_joined_when_asked():
    frame = twice(noise(0, 60)).assign(g=np.arange(120))
    problem = problem_of(table_of(frame), groups="g", duplicates="together")
    assert not set(problem.holdout.X.a) & set(problem.train.X.a)
    with pytest.raises(Invalid, match="different times"):
        problem_of(table_of(frame), order_by="g", duplicates="together")


def test_a_group_that_was_entered_twice_stays_on_one_side():
    first = noise(0).assign(g=np.arange(300) // 5)
    table = table_of(pd.concat([first, first.assign(g=first.g + 60)]))
    problem = problem_of(table, **NEAREST, groups="g")
    assert problem.spec.duplicates == "together"
    fresh = on_fresh(problem, noise(1, 2000))
    assert finish(problem)[1].best_score == pytest.approx(fresh, abs=0.08)
    plain = problem_of(table, **NEAREST, groups="g", duplicates="apart")
    assert finish(plain)[1].best_score > 0.75


def test_a_row_that_most_groups_hold_does_not_join_them():
    frame = noise(0).assign(g=np.arange(300) // 10)
    frame.loc[::10, [*"abc", "target"]] = [0, 0, 0, "no"]
    problem = problem_of(table_of(frame), groups="g")
    assert problem.spec.duplicates == "apart" and len(set(problem.train.groups)) == 24


CALIBRATED = {"estimator": "CalibratedClassifierCV", "params": {"cv": 2, "estimator": NEAREST}}


@pytest.mark.parametrize(
    ("estimator", "params"),
    [
        ("BaggingClassifier", {"estimator": CALIBRATED, "n_estimators": 2}),
        ("TunedThresholdClassifierCV", {"estimator": CALIBRATED, "cv": 2}),
        ("HistGradientBoostingClassifier", {"early_stopping": True, "max_iter": 20}),
    ],
)
def test_plain_folds_deep_inside_a_model_do_not_flatter_its_score(estimator, params):
    table = table_of(patients(1, 100))
    problem = problem_of(table, estimator, params=params, groups="patient", cv=3)
    fresh = on_fresh(problem, patients(2, 300))
    assert finish(problem)[1].best_score == pytest.approx(fresh, abs=0.12)


def test_every_cut_falls_between_periods():
    job_on = partial(problem_of, table_of(periods(0, 4)), "DecisionTreeRegressor", scoring=RMSE)
    problem = job_on(order_by="period", cv=2)
    assert set(problem.holdout.X.mark) == {3}
    assert [set(problem.train.X.mark[split.test]) for split in problem.splits] == [{1}, {2}]
    job, fresh = finish(problem)[1], on_fresh(problem, periods(4, 1))
    assert [job.best_score, job.holdout_score] == pytest.approx([fresh, fresh], abs=0.5)
    assert problem.spec.refit_on == "all" and job_on().spec.refit_on == "train"
    assert finish(job_on(order_by="period", cv=2, tied_times="apart"))[1].holdout_score > -1
    with pytest.raises(Invalid, match="Use 2 splits or fewer"):
        job_on(order_by="period")


@pytest.mark.parametrize("seed", range(20))
def test_whole_periods_of_any_sizes(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 3, 40], rng.integers(8, 30))
    times = np.repeat(np.arange(len(sizes)), sizes)
    stock = TimeSeriesSplit(3, gap=seed % 2, max_train_size=[None, 50][seed % 3 == 0])
    tested = []
    for train, test in WholePeriods(stock).split(None, None, times):
        for side in (train, test):
            assert len(side) == sizes[np.unique(times[side])].sum()
        assert len(test) and (train + stock.gap < test[0]).all()
        assert len(train) <= (stock.max_train_size or len(times))
        tested += test.tolist()
    assert tested == list(range(tested[0], len(times)))
    distinct = np.arange(len(times))
    same = zip(WholePeriods(stock).split(None, None, distinct), stock.split(distinct), strict=True)
    assert all(np.array_equal(a, b) for pair in same for a, b in zip(*pair, strict=True))


@pytest.mark.parametrize(
    ("spell", "refused"),
    [
        (lambda year, month: float(f"{month}.{year}"), True),
        (lambda year, month: float(f"{year}.{month}"), True),
        (lambda year, month: int(f"{month}{year}"), True),
        (lambda year, month: int(f"28{month:02}{year}"), True),
        (lambda year, month: float(f"{year}.{month:02}"), False),
        (lambda year, month: year + month / 12, False),
        (lambda year, month: int(f"{year}{month:02}"), False),
        (lambda year, month: int(f"{year}{month:02}28"), False),
    ],
)
def test_dates_as_numbers_give_time_order_or_a_refusal(spell, refused):
    months = [spell(year, month) for year in range(2017, 2022) for month in range(1, 13)]
    table = numeric_table(60, None, month=months)
    if refused:
        with pytest.raises(Invalid, match="do not sort in time order"):
            problem_of(table, "Ridge", order_by="month")
    else:
        assert problem_of(table, "Ridge", order_by="month").holdout.positions.min() == 48


def test_target_encoding_follows_the_groups():
    def clinics(seed):
        rng = np.random.default_rng(seed)
        signal = rng.normal(size=90)
        label = (signal + rng.normal(size=90) > 0).repeat(8)
        clinic = [f"c{seed}-{n}" for n in np.arange(90).repeat(8)]
        x = signal.repeat(8) + rng.normal(0, 0.3, 720)
        return pd.DataFrame({"g": clinic, "clinic": clinic, "x": x, "target": label})

    job_on = partial(problem_of, table_of(clinics(0)), "HistGradientBoostingClassifier")
    fields = {"groups": "g", "scoring": "roc_auc", "params": {"max_iter": 10, "max_depth": 2}}
    encode = {"name": "encode", "estimator": "TargetEncoder"}
    fields["preprocessing"] = {
        "branches": [{"name": "b", "columns": ["clinic"], "steps": [encode]}]
    }
    fields["features"], fields["holdout"] = ["clinic", "x"], None
    problem = job_on(**fields)
    fresh = on_fresh(problem, clinics(1))
    assert fresh > on_fresh(job_on(**fields, inner_folds="plain"), clinics(1)) + 0.1
    assert finish(problem)[1].best_score == pytest.approx(fresh, abs=0.12)


@pytest.mark.parametrize("role", ["groups", "order_by"])
@pytest.mark.parametrize(
    "wrapper", ["CalibratedClassifierCV", "TunedThresholdClassifierCV", "StackingClassifier"]
)
def test_inner_folds_keep_units_whole_in_both_engines(wrapper, role):
    table = numeric_table(150, g=np.arange(150) // 5)
    member = [{"name": "bayes", "estimator": "GaussianNB"}]
    params = {"estimators": member} if "Stacking" in wrapper else {}
    fields = {role: "g", "params": params, "param_grid": {"cv": [3]}, "cv": 2}
    problem = problem_of(table, wrapper, **fields)
    split, built = problem.splits[1], [problem.space.build({"cv": 3})]
    folds = pd.Series(on_split(problem, split, built)[0]["model__cv"].test_fold)
    assert (
        folds.nunique() == 3
        and (folds.groupby(problem.train.units[split.train]).nunique() == 1).all()
    )
    assert folds.is_monotonic_increasing == (role == "order_by")
    stock = problem_of(table, wrapper, **fields, engine="sklearn")
    [[ours]], [[theirs]] = (run_units(p, [(split, built)], 9, 1).cells for p in (problem, stock))
    assert ours.error is None and ours.test == theirs.test
    stored = refit(problem, {"cv": 3}).pipeline
    assert stored[-1].cv == 3 and b"foldwise" not in pickle.dumps(stored)


@pytest.mark.parametrize("name", ["patient", "x7"])
def test_unnamed_groups_get_the_score_of_new_ones(name):
    problem = problem_of(table_of(patients(1, name=name)), **NEAREST, exclude=[name])
    reported, strict = stricter_score(problem, "groups")
    assert reported > 0.95
    assert strict == pytest.approx(on_fresh(problem, patients(2, 300, name)), abs=0.15)


def test_shuffled_groups_of_any_size_are_told_by_their_similar_rows():
    frame = patients(1, name="x7")
    uneven = frame[np.random.default_rng(0).random(len(frame)) < frame.x7 % 5 / 5 + 0.2]
    assert [each.column for each in problem_of(table_of(uneven)).suspects] == ["x7"]


def test_an_unnamed_date_gets_the_score_of_later_rows():
    def days(start, count):
        at = np.arange(start, start + count)
        day = pd.Timestamp("2020-01-01") + pd.to_timedelta(at, "D")
        noise = np.random.default_rng(start).normal(size=count)
        return pd.DataFrame({"day": day, "wear": at**1.01, "target": at / 20 + noise})

    fields = {"scoring": "neg_mean_absolute_error", "features": ["wear"], "refit_on": "all"}
    problem = problem_of(table_of(days(0, 600)), "KNeighborsRegressor", **fields)
    reported, strict = stricter_score(problem, "order_by")
    assert reported < 1.1
    assert strict == pytest.approx(-on_fresh(problem, days(600, 120)), rel=0.25)


def test_sound_jobs_are_not_warned_and_most_are_not_even_checked():
    rng = np.random.default_rng(0)
    extra = {"age": rng.integers(18, 70, 400), "score": rng.integers(0, 30, 400)}
    length = rng.normal(200, 14, 400).round()
    measured = {"length": length, "mass": length + rng.normal(size=400), "target": length > 200}
    measured["span"] = length + rng.normal(size=400)
    for table in ("iris", "wine", "digits", numeric_table(400, **extra), table_of(measured)):
        assert not problem_of(table).suspects
    day = pd.date_range("2020-01-01", periods=400)
    problem = problem_of(numeric_table(400, patient=np.arange(400) // 8, day=day), "GaussianNB")
    assert [each.column for each in problem.suspects] == ["patient", "day"]
    assert not optimistic_splits(problem, finish(problem)[0][0])


def test_a_job_reports_the_optimistic_split_and_the_doubts_of_its_columns(server):
    frame = patients(1, 40).assign(dose=np.resize([-200, 1.5, 2.5, 3.5], 480))
    dataset = server.upload(frame.assign(spare=frame.dose))["id"]
    job = server.tune(dataset=dataset, **NEAREST, param_grid={}, exclude=["spare"])
    assert job["findings"][0]["code"] == "optimistic_split"
    [doubt] = (each for each in job["warnings"] if each["code"] == "possible_missing_marker")
    assert "'dose'" in doubt["message"]


def test_doubts_that_a_dataset_lists_briefly_are_repeated_with_their_cause():
    table = numeric_table()
    said = ["Row 1, column 'z' holds -200.", "The same goes for 'a', 'y'."]
    table.warnings.extend(Notice(code="possible_missing_marker", message=text) for text in said)
    table.warnings.append(Notice(code="case_joined", message="In column 'b', ..."))
    repeated = [notice.message for notice in problem_of(table).warnings]
    assert repeated == [said[0], "The same goes for 'a'."]


@pytest.mark.parametrize("fields", [{}, {"order_by": "t", "refit_on": "train"}, {"groups": "t"}])
def test_a_job_of_format_0001_keeps_its_splits(fields):
    table = table_of(twice(noise(0, 100).assign(t=np.arange(100) // 9)))
    plain = {"duplicates": "apart", "tied_times": "apart", "inner_folds": "plain"}
    then = problem_of(table, **fields, **plain)
    stored = job_of(then).model_dump()
    for field in plain:
        del stored["spec"][field]
    resumed = problem_of(table, **Job.model_validate(stored).spec.model_dump())
    assert resumed.spec == then.spec
    assert [split.key for split in resumed.splits] == [split.key for split in then.splits]
    asked_anew = problem_of(table, **stored["spec"]).spec
    assert (asked_anew.tied_times, asked_anew.inner_folds) == ("together", "follow")
    assert asked_anew.duplicates == ("apart" if fields else "together")

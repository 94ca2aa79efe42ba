import json
import pickle
import random

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_predict

from foldwise.errors import Invalid
from foldwise.problem.prepare import prepare
from foldwise.problem.splits import SPLITTERS
from foldwise.schemas.spec import JobSpec
from foldwise.settings import Settings
from foldwise.tables.samples import sample
from tests.made_tables import messy_table, numeric_table, problem_of, stock_search, table_of
from tests.manual import blocks

MESSY = messy_table()
RAW_LOGISTIC = {
    "estimator": "LogisticRegression",
    "params": {"max_iter": 1000},
    "preprocessing": "none",
    "holdout": None,
}


def features(table, **fields):
    return [column.name for column in problem_of(table, **fields).columns]


def test_a_notebooks_knn_numbers():
    problem = problem_of(
        param_grid={"n_neighbors": [1, 3, 5]},
        cv=3,
        holdout={"size": 0.25, "stratify": False},
        seed=22,
    )
    search = stock_search(problem)
    assert search.best_params_ == {"model__n_neighbors": 1}
    assert search.best_score_ == pytest.approx(0.96420, abs=1e-5)
    assert search.score(problem.holdout.X, problem.holdout.y) == 37 / 38


def test_a_list_of_grids_on_one_validation_split():
    k = {"range": [1, 11]}
    grids = [
        {"n_neighbors": k, "weights": ["uniform"]},
        {"n_neighbors": k, "weights": ["distance"], "p": {"range": [1, 6]}},
    ]
    problem = problem_of(param_grid=grids, cv={"kind": "shuffle_split", "n_splits": 1})
    assert (problem.space.size, len(problem.splits)) == (60, 1)


def test_cross_validating_one_setting():
    problem = problem_of(**RAW_LOGISTIC, cv={"kind": "stratified_kfold", "shuffle": False})
    results = stock_search(problem).cv_results_
    scores = [results[f"split{i}_test_accuracy"][0] for i in range(5)]
    assert scores == pytest.approx([0.9667, 1, 0.9333, 0.9667, 1], abs=1e-4)
    X, y = problem.train.X, problem.train.y
    assert (cross_val_predict(problem.search_data.estimator, X, y, cv=problem.cv) == y).sum() == 146
    repeated = problem_of(**RAW_LOGISTIC, cv={"kind": "repeated_kfold", "n_repeats": 5})
    assert stock_search(repeated).best_score_ == pytest.approx(0.9667, abs=1e-4)


def test_eight_one_one():
    cv = {"kind": "shuffle_split", "n_splits": 1, "test_size": 15}
    problem = problem_of(holdout={"size": 0.1}, cv=cv)
    [split] = problem.splits
    assert (split.train_size, len(split.test), len(problem.holdout.y)) == (120, 15, 15)


@pytest.mark.parametrize(("size", "train"), [(0.2, 120), (0.3, 105)])
def test_a_holdout_repeats_from_its_seed(size, train):
    first, again, other = (
        problem_of(holdout={"size": size}, seed=s).train.positions for s in (0, 0, 1)
    )
    assert len(first) == train
    assert first.tolist() == again.tolist() != other.tolist()


def test_a_file_sorted_by_class_is_shuffled():
    problem = problem_of(cv={"kind": "kfold", "n_splits": 3}, holdout=None)
    assert stock_search(problem).best_score_ > 0.9


@pytest.mark.parametrize(
    "fields",
    [
        {"param_grid": "auto", "scoring": ["f1", "roc_auc"]},
        {"holdout": None, "nested_cv": 3, "target": "TARGET ", "exclude": ["Note"]},
        {"groups": "visits", "cv": 3, "search": {"kind": "bayes"}},
        {"order_by": "row", "search": {"kind": "halving"}, "param_grid": {"p": [1, 1.0]}},
        {"estimator": "SVC", "sample_weight": "visits", "cv": {"kind": "shuffle_split"}},
    ],
)
def test_the_resolved_spec_gives_the_same_problem(fields):
    def essence(problem):
        return (
            problem.spec.model_dump_json(),
            joblib.hash(problem.search_data.estimator),
            repr(
                (
                    problem.search_data.scorers,
                    problem.cv,
                    problem.outer_cv,
                    problem.space.candidates(),
                )
            ),
            problem.train.positions.tolist(),
            [split.key for split in problem.splits],
            problem.columns,
            problem.warnings,
        )

    problem = problem_of(MESSY, **fields)
    stored = JobSpec.model_validate_json(problem.spec.model_dump_json())
    again = prepare(stored, MESSY, Settings(time_limit=5))
    assert essence(again) == essence(problem)
    assert pickle.loads(pickle.dumps(problem)).space.candidates() == problem.space.candidates()


def test_useless_columns_and_rows_are_left_out_and_reported():
    problem = problem_of(MESSY)
    said = " ".join(each.message for each in problem.warnings)
    for part in ("ids: 'row', 'customer'", "constant: 'version'", "empty: 'unused'", "'target': 3"):
        assert part in said
    assert problem.dropped == 3
    assert MESSY.frame.target[problem.train.positions].tolist() == problem.train.y.tolist()
    assert features(MESSY, features=["row", "size"]) == ["row", "size"]


@pytest.mark.parametrize("preprocessing", ["auto", "none"])
@pytest.mark.parametrize(
    "extra",
    [
        {"n": np.arange(150)},
        {"n": np.arange(150.0)[::-1]},
        {"n": np.arange(150) * 100},
        {"n": np.cumsum(np.arange(150) % 3 + 1)},
        {"n": 400_000 + np.cumsum(np.arange(150) % 7 * 300 + 1)},
        {"n": [f"K{i}" for i in range(150)]},
        {"sampleId": np.arange(150) ** 2 % 1009},
    ],
)
def test_ids_in_a_sorted_file_are_left_out(extra, preprocessing):
    table = table_of(sample("iris").frame.assign(**extra))
    assert features(table, preprocessing=preprocessing) == features("iris")


def test_measurements_are_not_taken_for_ids():
    rng = np.random.default_rng(0)
    table = numeric_table(
        paid=rng.permutation(5000)[:60], index=rng.random(60), size=np.arange(60) ** 3
    )
    assert features(table) == ["a", "b", "c", "paid", "index", "size"]
    line = table_of({"x": range(30), "target": np.arange(30) * 2.5})
    assert features(line, estimator="Ridge") == ["x"]


def test_repeating_ids_suggest_groups():
    [warning] = problem_of(numeric_table(patient_id=np.arange(60) // 4)).warnings
    assert warning.code == "possible_groups"


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        (pd.Series([1, 2, None] * 20), [1, 2]),
        (pd.Series([True, False, None] * 20, dtype="boolean"), [False, True]),
        (["00501", "NA"] * 30, ["00501", "NA"]),
    ],
)
def test_labels_keep_their_type(values, classes):
    problem = problem_of(numeric_table(target=values))
    assert repr(problem.classes) == repr(classes) == repr(np.unique(problem.train.y).tolist())


def test_weights_follow_their_rows_and_are_no_feature():
    problem = problem_of(MESSY, "SVC", sample_weight="visits")
    for rows in (problem.train, problem.holdout):
        assert rows.sample_weight.tolist() == MESSY.frame.visits[rows.positions].tolist()
    assert problem.search_data.sample_weight is problem.train.sample_weight
    assert "visits" not in problem.train.X


@pytest.mark.parametrize(
    ("table", "fields", "field", "said"),
    [
        ("diabetes", {}, "estimator", "Use a regressor"),
        (numeric_table(labels=None), {}, "estimator", "Use a regressor"),
        (MESSY, {"estimator": "Ridge"}, "estimator", "Use a classifier"),
        (MESSY, {"target": "targte"}, "target", "Did you mean 'target'"),
        (MESSY, {"target": "version"}, "target", "only one value"),
        (MESSY, {"target": "customer"}, "target", "150 different values"),
        (MESSY, {"target": "joined"}, "target", "holds dates"),
        (MESSY, {"features": ["size", "target"]}, "features", "cannot be a feature"),
        (MESSY, {"features": []}, "features", "No column is left"),
        (MESSY, {"exclude": ["sise"]}, "exclude", "Did you mean 'size'"),
        (MESSY, {"preprocessing": "none"}, "preprocessing", "'plan', 'town'"),
        (MESSY, {"groups": "town"}, "groups", "needs a value in every row"),
        (MESSY, {"groups": "target"}, "groups", "is the target"),
        (MESSY, {"sample_weight": "customer"}, "sample_weight", "Weights are numbers"),
        (MESSY, {"sample_weight": "visits"}, "params", "cannot weight rows"),
        (MESSY, {"steps": [{"name": "model", "estimator": "PCA"}]}, "steps", "is taken"),
        (MESSY, {"steps": [{"name": "a", "estimator": "SVC"}]}, "steps.0.estimator", "transformer"),
    ],
)
def test_refuses(table, fields, field, said):
    with pytest.raises(Invalid, match=said) as refusal:
        problem_of(table, **fields)
    assert refusal.value.field == field


def test_the_manuals_examples_are_sound():
    examples = [json.loads(text) for text in blocks("docs/jobs.md", "json")]
    assert examples
    for example in examples:
        problem = prepare(JobSpec(**example), sample(example["dataset"]), Settings())
        assert not any(map(problem.space.obstacle, problem.space))


def drawn_job(rng):
    frame = MESSY.frame.sample(rng.choice([3, 6, 12, 30, 80]), random_state=rng.randrange(1000))
    metrics = ["f1", "roc_auc", "neg_log_loss", "roc_auc_ovr", "r2", "average_precision"]
    splitters = [2, 3, *({"kind": kind} for kind in SPLITTERS if "repeated" not in kind)]
    choices = {
        "cv": splitters,
        "nested_cv": [2],
        "holdout": [None, {"size": 1}, {"size": 0.6}, {"stratify": False}],
        "scoring": metrics,
        "groups": ["visits", "version", "customer"],
        "order_by": ["row", "visits"],
        "sample_weight": ["visits"],
        "features": [["unused"], ["note"], ["joined", "active"], ["version", "customer"]],
        "preprocessing": ["none"],
    }
    fields = {key: rng.choice(values) for key, values in choices.items() if rng.random() < 0.25}
    return table_of(frame, text=["note"]), {
        "estimator": rng.choice(["KNeighborsClassifier", "LogisticRegression", "Ridge"]),
        "target": rng.choice(["target", "plan", "active", "size", "visits"]),
        **fields,
    }


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(3))
def test_a_drawn_job_is_refused_in_words_or_else_scores_every_split(seed):
    rng, accepted = random.Random(seed), 0
    while accepted < 5:
        table, fields = drawn_job(rng)
        try:
            problem = problem_of(table, **fields)
        except Invalid:
            continue
        accepted += 1
        assert np.isfinite(stock_search(problem).best_score_), fields

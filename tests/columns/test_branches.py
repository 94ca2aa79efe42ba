"""A job's own branches give a notebook's scores, or are refused before anything is fitted."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
    TargetEncoder,
)

from foldwise.columns.serving import ServingColumns
from foldwise.columns.training import TrainingColumns
from foldwise.engine.fitting import run_unit
from foldwise.errors import Invalid
from foldwise.serving.inputs import values_of
from tests.made_tables import messy_table, pipeline_of, problem_of, table_of

FRAME = messy_table().frame.dropna(subset="target")
FRAME = FRAME.assign(review=FRAME.note.fillna("none given"), member=FRAME.visits > 2)
TABLE = table_of(FRAME, text=["note", "review"])
IGNORE = {"handle_unknown": "ignore"}
FOLDS = {"kind": "stratified_kfold", "n_splits": 3, "random_state": 4}
BLANK = {"strategy": "constant", "fill_value": ""}


def branch(name, columns, *steps):
    """Each step is a class name, or one with its parameters. They are named s0, s1 and so on."""
    pairs = [(step, {}) if isinstance(step, str) else step for step in steps]
    listed = [{"name": f"s{i}", "estimator": e, "params": p} for i, (e, p) in enumerate(pairs)]
    return {"name": name, "columns": columns.split(), "steps": listed}


def job(*branches, remainder="drop", estimator="LogisticRegression", **fields):
    preprocessing = {"branches": list(branches), "remainder": remainder}
    return problem_of(TABLE, estimator, preprocessing=preprocessing, **fields)


NOTEBOOKS = {
    "numbers and categories": (
        [
            ("n", make_pipeline(SimpleImputer(), StandardScaler()), ["visits", "size"]),
            ("c", OneHotEncoder(**IGNORE), ["plan", "visits", "member"]),
        ],
        [
            branch("n", "visits size", "SimpleImputer", "StandardScaler"),
            branch("c", "plan visits member", ("OneHotEncoder", IGNORE)),
        ],
        "drop",
    ),
    "sparse": (
        [("t", TfidfVectorizer(ngram_range=(1, 2)), "review"), ("c", OneHotEncoder(), ["plan"])],
        [
            branch("t", "review", ("TfidfVectorizer", {"ngram_range": [1, 2]})),
            branch("c", "plan", "OneHotEncoder"),
        ],
        "passthrough",
    ),
    "functions": (
        [
            ("f", make_pipeline(FunctionTransformer(np.log1p), StandardScaler()), ["visits"]),
            (
                "o",
                make_pipeline(SimpleImputer(strategy="most_frequent"), OrdinalEncoder()),
                ["plan"],
            ),
            ("p", "passthrough", ["row"]),
        ],
        [
            branch("f", "visits", ("FunctionTransformer", {"func": "log1p"}), "StandardScaler"),
            branch("o", "plan", ("SimpleImputer", {"strategy": "most_frequent"}), "OrdinalEncoder"),
            branch("p", "row"),
        ],
        "drop",
    ),
    "target encoding": (
        [
            ("t", TargetEncoder(cv=StratifiedKFold(3, shuffle=True, random_state=4)), ["town"]),
            ("d", TargetEncoder(cv=StratifiedKFold(shuffle=True, random_state=0)), ["plan"]),
            ("p", "passthrough", ["visits"]),
        ],
        [
            branch("t", "town", ("TargetEncoder", {"cv": FOLDS})),
            branch("d", "plan", "TargetEncoder"),
            branch("p", "visits"),
        ],
        "drop",
    ),
    "stock steps": (
        [
            ("t", make_pipeline(CountVectorizer(), TruncatedSVD(3, random_state=0)), "review"),
            ("b", make_pipeline(SimpleImputer(), KBinsDiscretizer(3)), ["size"]),
        ],
        [
            branch("t", "review", "CountVectorizer", ("TruncatedSVD", {"n_components": 3})),
            branch("b", "size", "SimpleImputer", ("KBinsDiscretizer", {"n_bins": 3})),
        ],
        "drop",
    ),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NOTEBOOKS)
def test_branches_give_the_notebooks_scores_on_the_fast_paths(name):
    transformers, branches, remainder = NOTEBOOKS[name]
    features = ["visits", "review", "member", "plan"] if remainder == "passthrough" else None
    problem = job(*branches, remainder=remainder, features=features, scoring="neg_log_loss", cv=3)
    X, y, splits = problem.train.X, problem.train.y, problem.splits
    columns = ColumnTransformer(transformers, remainder=remainder)
    notebook = Pipeline([("columns", columns), ("model", LogisticRegression())])
    cv = [(split.train, split.test) for split in splits]
    search = GridSearchCV(notebook, {}, scoring="neg_log_loss", cv=cv).fit(X, y)
    scores = [run_unit(problem.search_data, split, [{}])[0].test[0] for split in splits]
    assert scores == [search.cv_results_[f"split{n}_test_score"][0] for n in range(3)]

    step, every = pipeline_of(problem)[0], {each.name for each in problem.column_plan.branches}
    serving = ServingColumns(step, problem.columns)
    served = serving(values_of(problem.holdout.X, problem.columns))
    expected = search.best_estimator_[0].transform(problem.holdout.X)
    assert sparse.issparse(served) == sparse.issparse(expected)
    assert sparse.issparse(served) or name != "numbers and categories"
    assert not abs(served - expected).sum()
    assert serving.fast_branches == (set() if name == "stock steps" else every)
    assert TrainingColumns(problem.search_data.estimator[0], X).fast_branches >= every - {*"ftd"}


def test_the_remainder_is_automatic_and_every_branch_can_be_tuned():
    grid = {
        "preprocessing__number__s0__func": ["log1p", "sqrt"],
        "preprocessing__number_2__scale": ["passthrough"],
        "preprocessing__c__s0": ["OneHotEncoder"],
    }
    problem = job(
        branch("number", "visits", "FunctionTransformer"),
        branch("c", "plan", "TargetEncoder"),
        branch("day", "joined", ("DateParts", {"parts": ["day_of_year"]}), "SimpleImputer"),
        remainder="auto",
        param_grid=grid,
        params={"solver": "liblinear"},
    )
    assert [b.name for b in problem.column_plan.branches][2:5] == ["day", "number_2", "boolean"]
    assert "row" not in problem.train.X
    for params, function in zip(problem.space, (np.log1p, np.sqrt), strict=True):
        assert problem.space.obstacle(params) is None
        step = pipeline_of(problem, params)[0]
        assert step.transform(FRAME)[:, 0].tolist() == function(FRAME.visits).tolist()
        assert step["c"][0].handle_unknown == "error"


def test_an_estimator_that_refuses_sparse_input_gets_dense():
    words = branch("t", "review", ("CountVectorizer", {"ngram_range": [1, 3]}))
    for estimator, is_sparse in [("GaussianNB", False), ("KNeighborsClassifier", True)]:
        assert pipeline_of(job(words, estimator=estimator))[0].sparse_output_ == is_sparse


def function(name):
    return "FunctionTransformer", {"func": name}


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (branch("a", "sise"), "Did you mean 'size'"),
        (branch("a", "size size"), "twice"),
        (branch("a", "target"), "job's target"),
        (branch("a__b", "visits"), "cannot be a name"),
        (branch("remainder", "visits"), "is taken"),
        (branch("a", "visits", "StandardScalar"), "Did you mean 'StandardScaler'"),
        (branch("a", "visits", "Ridge"), "a transformer is needed"),
        (branch("a", "visits", "Flatten"), "not in the catalogue"),
        (branch("a", "visits", ("SimpleImputer", {"strategy": "mode"})), "cannot be"),
        (branch("a", "visits", ("StandardScaler", {"copy": False})), "cannot set copy"),
        (branch("a", "review", ("TfidfVectorizer", {"input": "filename"})), "cannot set input"),
        (branch("a", "visits", function("eval")), "one of 'abs'"),
        (branch("a", "visits", function("log")), "go down to 0. Use log1p"),
        (branch("a", "visits", "StandardScaler", function("sqrt")), "before any scaler"),
        (branch("a", "plan"), "with an encoder"),
        (branch("a", "plan", "StandardScaler"), "Put an encoder"),
        (branch("a", "plan", "SimpleImputer", "OneHotEncoder"), "has no mean"),
        (branch("a", "size", ("SimpleImputer", BLANK)), "must be a number"),
        (branch("a", "town", "OneHotEncoder"), '"handle_unknown": "ignore"'),
        (branch("a", "plan", ("OrdinalEncoder", {"categories": [["plus"]]})), "not in categories"),
        (branch("a", "plan", "OrdinalEncoder"), "LogisticRegression cannot take missing"),
        (branch("a", "size", "PolynomialFeatures"), "Put a SimpleImputer first"),
        (branch("a", "visits", ("PCA", {"n_components": 2})), "Use 1 or less"),
        (
            branch("a", "review", "CountVectorizer", ("TruncatedSVD", {"n_components": 99})),
            "or less",
        ),
        (branch("a", "note review", "TfidfVectorizer"), "one column of text"),
        (branch("a", "note", "TfidfVectorizer"), "Put a SimpleImputer first"),
        (branch("a", "review", "TfidfVectorizer", "StandardScaler"), "sparse output"),
        (branch("a", "joined", "StandardScaler"), "DateParts"),
        (branch("a", "size", "DateParts"), "only dates"),
        (branch("a", "joined", ("DateParts", {"parts": ["__class__"]})), "some of: year"),
    ],
)
def test_a_bad_branch_is_refused_with_its_fix(given, said):
    with pytest.raises(Invalid, match=said):
        job(given)


def test_a_refusal_names_the_field_at_fault():
    bad = branch("b", "member", "StandardScaler", ("MinMaxScaler", {"clip": 3}))
    with pytest.raises(Invalid) as refused:
        job(branch("a", "visits"), bad)
    assert refused.value.field == "preprocessing.branches.1.steps.1.params.clip"


def test_one_candidate_of_a_branch_may_fail_alone():
    grid = {"preprocessing__a__s0__func": ["log", "log1p"]}
    space = job(branch("a", "visits", "FunctionTransformer"), param_grid=grid).space
    assert [space.obstacle(params) is None for params in space] == [False, True]

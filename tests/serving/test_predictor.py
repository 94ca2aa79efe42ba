from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldwise.catalogue.registry import ENTRIES
from foldwise.columns import auto
from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.errors import Invalid
from foldwise.serving import predictor
from foldwise.serving.inputs import part
from foldwise.serving.outputs import PREDICTIONS, WITH_PROBABILITIES, slice_answers
from foldwise.tables.rows import to_frame, to_rows
from tests.fast_paths import failed_paths
from tests.serving.fitting import WORDS, Fitted, customers, table_of, tickets

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning",
    "error:X does not have valid feature names",
    "ignore:Bins whose width",
)

ROW = st.fixed_dictionaries(
    {
        "age": st.none() | st.floats(-1000, 1000) | st.integers(20, 60),
        "visits": st.none() | st.integers(-1, 8) | st.sampled_from([0.5, 1.5, 2.5]),
        "region": st.sampled_from(["EU", "NA", "APAC", "MARS", "", None]),
        "zip": st.sampled_from(["00501", "02134", "501", None]),
        "member": st.none() | st.booleans(),
        "opened": st.none() | st.datetimes().map(lambda moment: moment.isoformat()),
        "note": st.none() | st.lists(st.sampled_from([*WORDS, "new"]), max_size=5).map(" ".join),
        "shop": st.none() | st.integers(0, 90).map("s{}".format),
    }
)
SMALL = {"n_estimators": 7, "max_iter": 12}
NEEDS = {"QuadraticDiscriminantAnalysis": {"solver": "eigen", "shrinkage": 0.3}}
LIGHT = {
    "classifier": ["LogisticRegression", "DecisionTreeClassifier"],
    "regressor": ["Ridge", "DecisionTreeRegressor"],
}
STOCK = {"NearestCentroid", "DummyClassifier", "DummyRegressor"}
DIRECT = {e.name for e in ENTRIES.values() if e.installed and e.kind != "transformer"} - STOCK


@cache
def table(make):
    return table_of(make())


def quick_params(entry):
    if "estimators" in entry.defaults:
        return {"estimators": [{"name": n.lower(), "estimator": n} for n in LIGHT[entry.kind]]}
    small = {key: value for key, value in SMALL.items() if key in entry.grid}
    return small | NEEDS.get(entry.name, {}) | ({"max_iter": 5} if "MLP" in entry.name else {})


def agree_on_any_rows(fitted, examples):
    @settings(max_examples=examples, deadline=None, derandomize=True, database=None)
    @given(st.lists(ROW, min_size=1, max_size=12))
    def agree(rows):
        fitted.assert_agrees(rows)

    agree()
    fitted.assert_agrees(to_rows(fitted.problem.train.X))


def models():
    for entry in ENTRIES.values():
        if entry.installed and entry.kind != "transformer":
            yield entry.name, "churn" if entry.kind == "classifier" else "spend"
            if (
                entry.kind == "classifier"
                and entry.name in DIRECT
                and "Threshold" not in entry.name
            ):
                yield entry.name, "tier"


@pytest.mark.parametrize(("name", "target"), list(models()))
def test_every_estimator_answers_as_its_pipeline(name, target):
    fitted = Fitted(table(customers), target, name, params=quick_params(ENTRIES[name]))
    assert fitted.predictor.direct or name not in DIRECT
    agree_on_any_rows(fitted, 3)
    if name in DIRECT:
        assert_same_bits_in_any_company(fitted)


@pytest.mark.parametrize("name", [e.name for e in ENTRIES.values() if e.kind == "transformer"])
def test_every_transformer_answers_as_its_pipeline(name):
    params = {"SelectKBest": {"k": 3}, "QuantileTransformer": {"n_quantiles": 20}}.get(name, {})
    params |= {"n_features": 16} if name == "HashingVectorizer" else {}
    steps = [{"name": "step", "estimator": name, "params": params}]
    fields = {"steps": steps}
    if column := "region" if ENTRIES[name].takes_text else {"MissingIndicator": "age"}.get(name):
        fields = {"preprocessing": {"branches": [{"name": "own", "columns": [column], **fields}]}}
    fitted = Fitted(table(customers), "spend", "Ridge", **fields)
    fitted.assert_agrees(to_rows(customers(20, seed=1)))


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("LogisticRegression", "tier"),
        ("MultinomialNB", "churn"),
        ("DecisionTreeRegressor", "spend"),
    ],
)
def test_features_have_the_pipelines_own_bits(name, target, sparse, monkeypatch):
    monkeypatch.setattr(auto, "_DENSE_CELLS", 1000 if sparse else 10**9)
    monkeypatch.setattr(auto, "_MOST_WORDS", 100)
    fitted = Fitted(table(tickets), target, name)
    values = fitted.read(to_rows(tickets(50, seed=1)))
    got = fitted.predictor.features(values)
    expected = fitted.pipeline[0].transform(to_frame(values, fitted.columns))
    assert hasattr(got, "toarray") == hasattr(expected, "toarray") == sparse
    assert (got != expected).sum() == 0
    agree_on_any_rows(fitted, 8)


def test_rare_categories_share_a_column(monkeypatch):
    monkeypatch.setattr(auto, "_MOST_ONE_HOT", 2)
    fitted = Fitted(table(tickets), "tier", "LogisticRegression")
    assert fitted.pipeline[0]["many_categories"]["encode"].max_categories == 2
    agree_on_any_rows(fitted, 8)


def lattice(rows, seed):
    """Few distinct values, so that distances and votes often tie."""
    cells = np.random.default_rng(seed).integers(0, 3, (rows, 5))
    return pd.DataFrame(cells[:, :4] / 3, columns=list("abcd")).assign(tier=cells[:, 4])


@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree", "brute"])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(("p", "task"), [(1, "Classifier"), (2, "Classifier"), (2, "Regressor")])
def test_tied_neighbours_and_votes_fall_as_in_the_pipeline(algorithm, weights, p, task):
    params = {"algorithm": algorithm, "weights": weights, "p": p, "n_neighbors": 4}
    data = table_of(lattice(60, 0))
    fitted = Fitted(data, "tier", f"KNeighbors{task}", params=params, preprocessing="none")
    rows = lattice(24, 1)
    rows.iloc[12:, :4] += np.random.default_rng(2).normal(0, 0.1, (12, 4))
    fitted.assert_agrees(to_rows(rows))
    for row in to_rows(rows):
        fitted.assert_agrees([row])


def test_a_forests_tied_vote_falls_as_in_the_pipeline():
    data = table_of(lattice(90, 0))
    fitted = Fitted(data, "tier", "RandomForestClassifier", params={"n_estimators": 4})
    rows = to_rows(lattice(700, 1))
    shares = np.sort(
        fitted.predictor.answer(fitted.read(rows), WITH_PROBABILITIES)["probabilities"]
    )
    assert (shares[:, -1] == shares[:, -2]).any()
    fitted.assert_agrees(rows)


def test_a_row_on_a_linear_boundary_is_left_to_the_estimator():
    data = table_of(lattice(60, 0).assign(tier=[0, 1] * 30))
    fitted = Fitted(data, "tier", "LogisticRegression", preprocessing="none")
    model = fitted.pipeline[-1]
    row = [-model.intercept_[0] / model.coef_[0, 0], 0, 0, 0]
    with pytest.raises(FastPathUnavailable):
        fitted.predictor.at_once(fitted.read([row]), PREDICTIONS)
    fitted.assert_agrees([row])


@pytest.mark.parametrize("name", ["RandomForestClassifier", "HistGradientBoostingClassifier"])
def test_trees_send_gaps_and_values_at_a_threshold_the_same_way(name):
    frame = customers(300)[["age", "visits", "tier"]]
    frame.loc[frame.age.isna(), "tier"] = 2
    params = quick_params(ENTRIES[name])
    fitted = Fitted(table_of(frame), "tier", name, params=params, preprocessing="none")
    cuts = fitted.predictor.direct._trees._nodes["threshold"]
    cuts = cuts[np.isfinite(cuts)]
    near = np.concatenate([cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)])
    rows = [[x, other] for x in [*near.tolist(), None] for other in (x, 2, None)]
    fitted.predictor.at_once(fitted.read(rows[-9:]), WITH_PROBABILITIES)
    fitted.assert_agrees(rows)


def assert_same_bits_in_any_company(fitted):
    values, wanted = fitted.read(to_rows(customers(21, 1))), fitted.predictor.outputs
    together = fitted.predictor.at_once(values, wanted)
    for at in range(21):
        alone = fitted.predictor.at_once(part(values, at, at + 1), wanted)
        np.testing.assert_equal(alone, slice_answers(together, at, at + 1))


def test_a_model_that_draws_its_answers_is_never_batched():
    fitted = Fitted(table(customers), "tier", "DummyClassifier", params={"strategy": "uniform"})
    assert not fitted.predictor.rowwise


def test_a_wrong_shortcut_is_found_at_load_and_dropped(monkeypatch):
    monkeypatch.setattr(
        predictor, "derive", lambda *_: lambda X, _: {"predictions": np.zeros(len(X))}
    )
    fitted = Fitted(table(customers), "spend", "Ridge")
    assert fitted.predictor.direct is None
    assert failed_paths() == {"serving.Ridge"}
    fitted.assert_agrees(to_rows(customers(5, 1)))


def test_a_direct_model_that_fails_later_is_reported_and_the_estimator_answers():
    fitted = Fitted(table(customers), "spend", "Ridge")
    fitted.predictor.direct = lambda X, outputs: 1 / 0
    fitted.assert_agrees(to_rows(customers(5, 1)))
    assert failed_paths() == {"serving.Ridge"}


def test_many_rows_go_through_in_pieces(monkeypatch):
    monkeypatch.setattr(predictor, "_MOST_ROWS", 50)
    Fitted(table(customers), "tier", "NearestCentroid").assert_agrees(to_rows(customers(130, 1)))


def test_a_value_too_large_for_the_model_is_named():
    fitted = Fitted(table(customers), "tier", "DecisionTreeClassifier")
    [row] = to_rows(customers(1))
    with pytest.raises(Invalid, match=r"'age' holds 1e\+300"):
        fitted.predictor.answer(fitted.read([row | {"age": 1e300}]), PREDICTIONS)

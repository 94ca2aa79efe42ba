"""A notebook's own searches, sent as they are, against their `cv_results_`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import clone, ensemble, metrics
from sklearn import linear_model as linear
from sklearn import model_selection as selection
from sklearn import preprocessing as prep
from sklearn.compose import (
    ColumnTransformer,
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.decomposition import PCA
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, SelectPercentile, chi2
from sklearn.impute import SimpleImputer
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, RandomizedSearchCV
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier

from foldwise import Client, errors

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")

ROWS = 96
NUMBERS = ["a", "b", "c", "number"]
MIXED = [*NUMBERS, "age", "town", "code", "grade", "paid"]


def made_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=["a", "b", "c"])
    signal = table.a + table.b + rng.normal(size=ROWS)
    words = ["good fine day", "bad dull day", "fine film", "dull plot", "long good plot"]
    return table.assign(
        number=np.arange(ROWS),  # which a job would leave out by itself
        age=np.where(rng.random(ROWS) < 0.2, np.nan, rng.integers(18, 80, ROWS)),
        town=rng.choice(np.array(["Oslo", "oslo", "?", "None", np.nan], object), ROWS),
        code=rng.choice(["2", "10", "33"], ROWS),
        grade=pd.Categorical(rng.choice([1, 2, 10], ROWS)),
        paid=rng.random(ROWS) < 0.5,
        review=[f"{words[int(s > 0)]} {rng.choice(words)} n{rng.integers(30)}" for s in signal],
        shop=rng.integers(0, 8, ROWS),
        label=np.where(signal > -0.5, 1, 2),  # scikit-learn's positive class is the commoner
        kind=pd.cut(signal, [-9, -0.7, 0.7, 9], labels=["low", "mid", "high"]).astype(str),
        amount=np.exp(signal / 3),
    ).set_axis(rng.permutation(ROWS) + 100)


TABLE = made_table()


def by_type():
    numeric = Pipeline([("imputer", SimpleImputer()), ("scaler", prep.StandardScaler())])
    categorical = make_pipeline(
        SimpleImputer(strategy="most_frequent"),
        prep.OneHotEncoder(handle_unknown="ignore"),
        SelectPercentile(chi2, percentile=60),
    )
    return ColumnTransformer(
        [("num", numeric, ["age", "a"]), ("cat", categorical, ["town", "code"])]
    )


def tree(cls=DecisionTreeClassifier):
    return cls(random_state=3, max_depth=3)


def mixed_types():
    pipeline = Pipeline([("preprocessor", by_type()), ("classifier", linear.LogisticRegression())])
    grid = {"preprocessor__num__imputer__strategy": ["mean", "median"], "classifier__C": [0.1, 9]}
    return MIXED, "label", GridSearchCV(pipeline, grid, scoring="f1")


def selected_by_dtype():
    columns = make_column_transformer(
        (
            prep.OrdinalEncoder(encoded_missing_value=-1),
            make_column_selector(dtype_exclude=["number", "bool"]),
        ),
        ("drop", ["c"]),
        remainder="passthrough",
    )
    model = ensemble.HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=5)
    grid = {"histgradientboostingregressor__learning_rate": np.array([0.1, 0.5])}
    cv = selection.ShuffleSplit(3, test_size=0.3, random_state=4)
    return MIXED, "amount", GridSearchCV(make_pipeline(columns, model), grid, cv=cv)


def random_draws():
    pipeline = Pipeline([("scale", prep.StandardScaler()), ("pca", PCA()), ("clf", SVC())])
    space = {
        "clf__C": stats.loguniform(0.1, 100),
        "clf__gamma": stats.expon(scale=0.3),
        "clf__class_weight": [None, {1: 1, 2: np.int64(3)}],
        "pca__n_components": stats.randint(1, 4),
    }
    return NUMBERS, "label", RandomizedSearchCV(pipeline, space, n_iter=5, cv=3, random_state=7)


def swapped_steps():
    steps = [("scaling", prep.MinMaxScaler()), ("reduce", "passthrough"), ("clf", SVC(C=50))]
    grids = [
        {"reduce": [PCA()], "reduce__n_components": [1, 2], "clf__C": [1, 10]},
        {"reduce": [SelectKBest(chi2), "passthrough"], "scaling": [prep.Binarizer()]},
        {"clf": [SVC(kernel="linear"), KNeighborsClassifier(3)]},
    ]
    grids[1]["reduce"][0].set_params(k=2)
    return NUMBERS, "kind", GridSearchCV(Pipeline(steps), grids, cv=3, return_train_score=True)


def one_text_column():
    steps = [("vect", CountVectorizer()), ("tfidf", TfidfTransformer()), ("clf", MultinomialNB())]
    grid = {"vect__ngram_range": [(1, 1), (1, 2)], "clf__alpha": np.logspace(-2, 0, 2)}
    return "review", "kind", GridSearchCV(Pipeline(steps), grid, scoring="f1_macro", cv=3)


def text_beside_numbers():
    columns = ColumnTransformer(
        [("text", TfidfVectorizer(), "review"), ("first", "passthrough", slice(0, 1))],
        remainder=prep.RobustScaler(),
    )
    pipeline = Pipeline([("features", Pipeline([("columns", columns)])), ("model", tree())])
    grid = {"features__columns__text__min_df": [1, 9], "model__criterion": ["gini", "entropy"]}
    return ["a", "b", "review"], "label", GridSearchCV(pipeline, grid, cv=3)


def several_metrics():
    scoring = {
        "AUC": "roc_auc",
        "accuracy": "accuracy",
        "f2": make_scorer(metrics.fbeta_score, beta=2),
        "loss": make_scorer(
            metrics.log_loss, greater_is_better=False, response_method="predict_proba"
        ),
    }
    cv = selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=1)
    grid = {"min_samples_split": range(2, 40, 15)}
    return NUMBERS, "label", GridSearchCV(tree(), grid, scoring=scoring, refit="f2", cv=cv)


def feature_union():
    union = FeatureUnion([("pca", PCA(2)), ("best", SelectKBest(k=1))])
    pipeline = Pipeline([("features", union), ("svm", KNeighborsClassifier())])
    grid = {"features__pca__n_components": [1, 2], "features__best__k": [1, 2]}
    return NUMBERS, "kind", GridSearchCV(pipeline, grid, cv=selection.KFold(3))


def logged_target_in_time():
    model = TransformedTargetRegressor(linear.Ridge(), func=np.log1p, inverse_func=np.expm1)
    pipeline = make_pipeline(prep.FunctionTransformer(np.abs), prep.SplineTransformer(), model)
    grid = {"transformedtargetregressor__regressor__alpha": [0.1, 10]}
    scoring = make_scorer(metrics.mean_pinball_loss, alpha=0.9, greater_is_better=False)
    cv = selection.TimeSeriesSplit(3, gap=2)
    return NUMBERS, "amount", GridSearchCV(pipeline, grid, scoring=scoring, cv=cv)


def vote():
    members = [("lr", linear.LogisticRegression()), ("nb", GaussianNB()), ("tree", tree())]
    model = ensemble.VotingClassifier(members, voting="soft", n_jobs=1)
    grid = {"lr__C": [0.01, 1], "tree__max_depth": [1, None]}
    return ["a", "b"], "kind", GridSearchCV(model, grid, scoring="neg_log_loss", cv=3)


def old_penalty():
    model = linear.LogisticRegression(solver="liblinear", random_state=0)
    return (
        NUMBERS,
        "label",
        GridSearchCV(model, {"penalty": ["l1", "l2"], "max_iter": [2, 99]}, cv=3),
    )


def target_encoding():
    encoder = prep.TargetEncoder(random_state=5)
    columns = ColumnTransformer([("cat", encoder, [1, 2])], remainder="passthrough")
    pipeline = make_pipeline(columns, tree(DecisionTreeRegressor))
    grid = {"columntransformer__cat__smooth": ["auto", 50.0]}
    folds = selection.PredefinedSplit(np.arange(ROWS) % 4 - 1)
    return ["a", "town", "grade"], "amount", GridSearchCV(pipeline, grid, cv=folds)


def counts():
    pipeline = make_pipeline(prep.KBinsDiscretizer(3), linear.PoissonRegressor())
    return NUMBERS, "amount", GridSearchCV(pipeline, {"poissonregressor__alpha": [0.01, 1]}, cv=2)


def boosted():
    model = XGBClassifier(n_estimators=4, n_jobs=1, eval_metric="logloss", random_state=2)
    return (
        ["a", "age"],
        "paid",
        GridSearchCV(model, {"subsample": [0.5, 1.0]}, scoring="recall", cv=2),
    )


def halving():
    grid = {"C": [0.01, 0.1, 1, 10]}
    scoring, model = "neg_log_loss", linear.LogisticRegression()
    search = HalvingGridSearchCV(model, grid, factor=2, cv=2, scoring=scoring, random_state=6)
    return ["a", "b"], "label", search


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url) as connected:
        yield connected


def assert_same_scores(found, search):
    expected = pd.DataFrame(search.cv_results_).filter(regex="^split|^mean_t|^n_resources")
    np.testing.assert_allclose(found[expected.columns], expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    "case",
    [
        *(mixed_types, selected_by_dtype, random_draws, swapped_steps, one_text_column),
        *(text_beside_numbers, several_metrics, feature_union, logged_target_in_time, vote),
        *(old_penalty, target_encoding, counts, boosted, halving),
    ],
)
def test_a_search_gives_the_notebooks_scores_winner_and_predictions(client, case):
    columns, target, search = case()
    frame = TABLE[[*np.atleast_1d(columns), target]]

    job = client.tune(frame, target=target, estimator=search)

    search.fit(TABLE[columns], TABLE[target])
    assert_same_scores(client.results(job.id), search)
    assert job.best_index == search.best_index_
    expected = pd.Series(search.predict(TABLE[columns]), TABLE.index)
    found = client.predict_frame(job.model_id, frame).prediction
    pd.testing.assert_series_equal(found, expected, check_names=False, check_dtype=False)


def test_the_winners_keys_are_those_of_the_downloaded_pipeline(client):
    columns, target, search = mixed_types()
    job = client.tune(
        TABLE, target=target, features=columns, estimator=search, holdout={"size": 20}
    )
    assert job.best_params.keys() == {"model__C", "preprocessing__num__imputer__strategy"}
    assert job.best_params.items() <= client.pipeline(job.model_id).get_params().items()
    assert job.rows.holdout == 20


def test_retraining_reads_the_frame_as_the_search_did(client):
    columns, target, search = selected_by_dtype()
    frame = TABLE[[*columns, target]]
    model = client.tune(frame, target=target, estimator=search).model_id
    job = client.retrain(model, frame[:80])
    assert_same_scores(client.results(job.id), search.fit(frame[columns][:80], frame[target][:80]))


def test_a_notebooks_grid_can_be_raced_and_scored_on_a_test_table(client):
    columns, target, search = mixed_types()
    train, test = TABLE[[*columns, target]][:70], TABLE[[*columns, target]][70:]
    job = client.tune(train, target=target, estimator=search, holdout=test, search={"kind": "race"})
    search.fit(train[columns], train[target])
    assert job.holdout_score == pytest.approx(search.score(test[columns], test[target]))


def test_the_parts_of_a_search_may_come_apart_and_the_data_from_a_file(client, tmp_path):
    TABLE[[*NUMBERS, "shop", "label"]].to_csv(path := tmp_path / "shops.csv", index=False)
    pipeline = make_pipeline(prep.StandardScaler(), linear.LogisticRegression())
    parts = {
        "param_grid": {"logisticregression__C": [0.01, 1]},
        "cv": selection.GroupKFold(3),
        "scoring": make_scorer(metrics.fbeta_score, beta=0.5),
    }
    job = client.tune(
        path, target="label", estimator=pipeline, groups="shop", holdout=None, **parts
    )
    search = GridSearchCV(pipeline, **parts).fit(TABLE[NUMBERS], TABLE.label, groups=TABLE.shop)
    assert_same_scores(client.results(job.id), search)


def test_objects_may_stand_in_a_job_that_names_its_estimator(client):
    grid = {"C": stats.uniform(1, 2), "degree": stats.randint(2, 5), "pca": [PCA(2)]}
    spec = client.check(
        "iris",
        target="target",
        estimator="SVC",
        steps=[{"name": "pca", "estimator": "PCA"}],
        param_grid=grid,
        search={"kind": "random", "n_iter": 2},
    ).spec
    assert spec.param_grid == {
        "C": {"uniform": [1, 3]},
        "degree": {"randint": [2, 5]},
        "pca": [{"estimator": "PCA", "params": {"n_components": 2}}],
    }


def test_a_column_that_trimming_changes_is_named(client, caplog):
    frame = TABLE.assign(town=TABLE.town.fillna(" "), code=" " + TABLE.code)
    client.check(frame, target="label", features=MIXED, estimator=mixed_types()[2])
    assert [message.split()[0] for message in caplog.messages] == ["'town'"]


class Ridge(linear.Ridge):
    pass


def changed(**changes):
    return clone(mixed_types()[2]).set_params(**changes)


@pytest.mark.parametrize(
    ("estimator", "where", "message"),
    [
        (
            changed(estimator__preprocessor__num__scaler=prep.FunctionTransformer(lambda X: X)),
            "estimator__estimator__preprocessor__num__scaler__func",
            "<lambda> is code",
        ),
        (Ridge(), "estimator", "Ridge is code"),
        (SVC, "estimator", "not an estimator object"),
        (make_pipeline(PCA(), by_type(), SVC()), "estimator__columntransformer", "first step"),
        (SVC(random_state=np.random.RandomState(0)), "estimator__random_state", "whole number"),
        (changed(cv=selection.LeavePOut(2)), "cv", "no LeavePOut"),
        (changed(cv=[([0, 1], [2])]), "cv", "all the other rows"),
        (changed(scoring=make_scorer(np.dot)), "estimator__scoring", "dot is not a scorer"),
        (changed(scoring=make_scorer(metrics.zero_one_loss)), "estimator__scoring", "worst"),
        (changed(refit=min), "estimator__refit", "min is code"),
        (changed(error_score=0), "estimator__error_score", "failed fit"),
        (changed(param_grid={"preprocessor": ["drop"]}), "param_grid['preprocessor']", "step"),
        (HalvingGridSearchCV(SVC(), {}, resource="C"), "estimator__resource", "n_samples"),
        (
            selection.HalvingRandomSearchCV(SVC(), {"C": [1, 2]}, min_resources="exhaust"),
            "estimator__n_candidates",
            "whole number",
        ),
    ],
)
def test_the_part_that_cannot_be_sent_is_named(client, estimator, where, message):
    with pytest.raises(errors.Invalid, match=message) as caught:
        client.tune(TABLE, target="label", features=MIXED, estimator=estimator)
    assert (caught.value.field, caught.value.code) == (where, "cannot_send")

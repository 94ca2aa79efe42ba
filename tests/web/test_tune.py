import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.web.tables import fruit


@pytest.fixture
def iris(tab):
    tab.open("/datasets/iris/tune").field("Estimator").select_option("KNeighborsClassifier")
    tab.sees("36 candidates")
    return tab


def test_the_count_follows_the_form(iris):
    iris.field("n_neighbors").fill("range(1, 8, 2)")
    iris.button("Remove p").click()
    iris.sees("8 candidates × 5 splits")
    iris.field("Cross-validation").select_option("repeated_kfold")
    iris.field("Splits").fill("4")
    iris.sees("96 cells")
    iris.field("Parameter to add").select_option("leaf_size")
    iris.button("Add").click()
    iris.page.keyboard.type("10, 20")
    iris.sees("192 cells")
    iris.button("Use the suggested grid").click()
    iris.sees("36 candidates × 12 splits")


def test_each_problem_appears_beside_its_field(iris):
    iris.unfold("More options")
    for label, wrong, said in [
        ("weights", "uniform, distant", "distant"),
        ("Splits", "1", "2"),
        ("Hold-out", "1000", "1,?000"),
        ("Hold-out", "a fifth", "such as 0.2 or 20%"),
        ("Other fields, as JSON", '{"holdout": {"stratify": false}}', "set it under “Hold-out”"),
        ("Seed", "-1", "0"),
        ("Other fields, as JSON", "{", "not a JSON object"),
        ("Other fields, as JSON", '{"params": {"leaf": 1}}', "leaf_size"),
    ]:
        right = iris.field(label).input_value()
        iris.field(label).fill(wrong)
        expect(iris.error_beside(label)).to_contain_text(re.compile(said))
        expect(iris.field(label)).to_have_attribute("aria-invalid", "true")
        iris.button("Start tuning").click()
        expect(iris.field(label)).to_be_focused()
        iris.field(label).fill(right)
        expect(iris.error_beside(label)).to_be_empty()
    iris.field("Metric").select_option("roc_auc")
    expect(iris.error_beside("Metric")).to_contain_text("roc_auc_ovr")

    wrong = {"weights": "distant", "p": "0", "Splits": "1", "Hold-out": "1000", "Seed": "-1"}
    for label, text in wrong.items():
        iris.field(label).fill(text)
    iris.sees("6 settings need a change")
    for label in (*wrong, "Metric"):
        expect(iris.error_beside(label)).not_to_be_empty()
        expect(iris.error_beside(label)).not_to_contain_text(re.compile(r"param_grid|n_splits"))


def test_the_suggested_grid_is_cut_to_the_data(tab, server):
    tab.open(f"/datasets/{server.upload(fruit(20))['id']}/tune")
    tab.field("Estimator").select_option("KNeighborsClassifier")
    expect(tab.field("n_neighbors")).to_have_value("1, 3, 5, 7, 11")
    tab.field("Target").select_option("weight")
    tab.field("Estimator").select_option("Ridge")
    tab.sees("Regression")


def test_the_draft_outlasts_other_choices_a_reload_and_back(tab, server):
    tab.open(f"/datasets/{server.upload(fruit())['id']}/tune")
    expect(tab.field("Estimator")).to_have_value("auto")
    tab.field("Estimator").select_option("SVC")
    tab.field("Metric").select_option("neg_cost")
    typed = {"C": "[0.1, 1, 10]", "Hold-out": "25%", "Cost of a false negative": "7"}
    for label, text in typed.items():
        tab.field(label).fill(text)
    tab.field("Stratify the hold-out").select_option("false")
    for label, other, own in (("Estimator", "Ridge", "SVC"), ("Target", "weight", "ripe")):
        tab.field(label).select_option(other)
        tab.field(label).select_option(own)
    tab.page.reload()
    job = server.finish(tab.start_job())
    assert job["spec"]["param_grid"]["C"] == [0.1, 1, 10]
    assert job["spec"]["holdout"] == {"size": 0.25, "stratify": False}
    assert job["spec"]["scoring"]["params"] == {"false_positive": 1, "false_negative": 7}
    tab.sees("Cost, lower is better")
    expect(tab.column("Candidates", 2).first).to_contain_text("±")
    tab.page.go_back()
    for label, text in typed.items():
        expect(tab.field(label)).to_have_value(text)
    tab.button("Start over").click()
    expect(tab.field("Estimator")).to_have_value("auto")


def test_the_job_uses_the_columns_that_are_ticked_and_todays_rules(tab, server):
    dataset = server.upload(fruit().rename_axis("id").reset_index())["id"]
    tab.open(f"/datasets/{dataset}/tune").field("Estimator").select_option("GaussianNB")
    tab.button("Choose columns").first.click()
    expect(tab.field("id")).not_to_be_checked()
    tab.field("id").check()
    tab.field("colour").uncheck()
    assert server.finish(tab.start_job())["features"] == ["id", "weight"]

    old = server.tune(dataset=dataset, target="ripe", features=["weight"], preprocessing_version=1)
    tab.open(f"/datasets/{dataset}/tune?from={old['id']}").unfold("Columns to learn from")
    expect(tab.field("Other fields, as JSON")).to_have_value("")
    expect(tab.field("colour")).not_to_be_checked()
    tab.field("colour").check()
    again = server.finish(tab.start_job())
    assert (again["features"], again["spec"]["preprocessing_version"]) == (["weight", "colour"], 2)


def test_branches_a_fold_column_and_a_test_table_have_controls(tab, server):
    table = fruit(90).assign(fold=lambda frame: frame.index % 3)
    train, test = (server.upload(rows)["id"] for rows in (table[:60], table[60:]))
    tab.open(f"/datasets/{train}/tune").field("Target").select_option("ripe")
    tab.field("Estimator").select_option("GaussianNB")
    tab.field("Cross-validation").select_option("predefined")
    tab.field("Fold column").select_option("fold")
    tab.field("Test table").select_option(test)
    tab.unfold("Preprocessing")
    tab.button("Add a branch").click()
    tab.field("Branch").fill("skewed")
    tab.field("Columns").select_option("weight")
    tab.field("Steps").fill("Scaler")
    expect(tab.error_beside("Steps")).to_contain_text("Scaler")
    tab.field("Steps").fill("log=FunctionTransformer(func=log1p), StandardScaler")
    tab.field("Parameter to add").select_option("preprocessing__skewed__standardscaler__with_mean")
    tab.button("Add").click()
    tab.page.keyboard.type("True, False")
    tab.unfold("More options")
    tab.field("Identical rows").select_option("apart")
    tab.field("Name").fill("Logged weights")
    tab.field("Tags").fill("team:orchard, try:2")
    job = server.finish(tab.start_job())
    spec = job["spec"]
    assert (spec["cv"]["column"], spec["holdout"]["dataset"]) == ("fold", test)
    assert spec["preprocessing"]["branches"][0]["steps"] == [
        {"name": "log", "estimator": "FunctionTransformer", "params": {"func": "log1p"}},
        {"name": "standardscaler", "estimator": "StandardScaler", "params": {}},
    ]
    assert spec["param_grid"]["preprocessing__skewed__standardscaler__with_mean"] == [True, False]
    assert job["tags"] == {"team": "orchard", "try": "2"}
    expect(tab.heading("Logged weights")).to_be_visible()
    assert len(pd.read_parquet(tab.download("Download its data"))) == 60
    assert len(pd.read_parquet(tab.download("Download its test table"))) == 30
    tab.link("Edit and run again").click()
    assert server.finish(tab.start_job())["spec"] == spec


def test_the_form_starts_with_an_automatic_search(tab, server):
    tab.open("/datasets/diabetes/tune").sees("Up to 1 min")
    tab.field("Time limit").first.fill("3")
    tab.unfold("Models to try")
    for family in ("Boosting", "Forests", "Neural networks", "SVMs"):
        tab.field(family).uncheck()
    job = server.finish(tab.start_job())
    assert (job["spec"]["families"], job["spec"]["time_limit"]) == (["linear", "neighbours"], 3)
    expect(tab.heading(job["best_params"]["model"]["estimator"])).to_be_visible()
    weights = [f"{each['weight']:.1%}" for each in job["members"] if each["weight"] < 1]
    blend = tab.page.locator(".card", has=tab.heading("The blend"))
    expect(blend.locator(".value")).to_have_text(weights)
    expect(tab.page.locator("main")).not_to_contain_text(re.compile(r"undefined|NaN|\[object"))


def test_one_and_one_point_zero_stay_apart(tab, server):
    tab.open("/datasets/iris/tune").field("Estimator").select_option("DecisionTreeClassifier")
    tab.button("Remove max_depth").click()
    tab.button("Remove min_samples_leaf").click()
    tab.field("Parameter to add").select_option("max_features")
    tab.button("Add").click()
    tab.field("max_features").fill("1, 1.0")
    by_curl = tab.run_curl()
    job = server.finish(tab.start_job())
    assert repr(job["spec"]["param_grid"]) == "{'max_features': [1, 1.0]}"
    assert repr(by_curl["spec"]) == repr(job["spec"])
    expect(tab.column("Candidates", 3)).to_have_count(2)
    assert sorted(tab.column("Candidates", 3).all_inner_texts()) == ["1", "1.0"]
    tab.link("Edit and run again").click()
    expect(tab.field("max_features")).to_have_value("1, 1.0")


@pytest.mark.parametrize(
    "changes",
    [
        {
            "steps": [{"name": "pca", "estimator": "PCA"}],
            "param_grid": [{"pca__n_components": [1, 2]}, {"p": [1.0]}],
            "cv": {"kind": "shuffle_split", "n_splits": 2, "test_size": 30, "random_state": 7},
            "holdout": {"size": 25, "stratify": False},
            "scoring": ["f1_weighted", "accuracy"],
            "exclude": ["sepal width (cm)"],
            "select": "one_standard_error",
        },
        {
            "param_grid": {"n_neighbors": {"randint": [1, 9]}},
            "search": {"kind": "random", "n_iter": 2},
            "features": ["petal width (cm)"],
            "holdout": None,
            "seed": 3,
        },
        {
            "search": {"kind": "race"},
            "scoring": [
                {"name": "top", "metric": "top_k_accuracy_score", "params": {"k": 2}},
                "f1_macro",
            ],
            "refit_on": "all",
            "inner_folds": "plain",
        },
    ],
)
def test_an_unedited_job_runs_again_as_it_was(tab, server, changes):
    job = server.tune(**changes)
    tab.open(f"/jobs/{job['id']}").link("Edit and run again").click()
    again = tab.start_job()
    assert again != job["id"]
    assert repr(server.finish(again)["spec"]) == repr(job["spec"])

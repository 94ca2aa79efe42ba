import re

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
    iris.page.get_by_text("More options").click()
    for label, wrong, said in [
        ("weights", "uniform, distant", "distant"),
        ("Splits", "1", "2"),
        ("Hold-out", "1000", "1,?000"),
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


def test_the_suggested_grid_is_cut_to_the_data(tab, server):
    tab.open(f"/datasets/{server.upload(fruit(20))['id']}/tune")
    tab.field("Estimator").select_option("KNeighborsClassifier")
    expect(tab.field("n_neighbors")).to_have_value("1, 3, 5, 7, 11")
    tab.field("Target").select_option("weight")
    tab.field("Estimator").select_option("Ridge")
    tab.sees("Regression")


def test_a_numeric_target_starts_with_a_regressor(tab, server):
    tab.open(f"/datasets/{server.upload(fruit())['id']}/tune").field("Target").select_option(
        "weight"
    )
    expect(tab.field("Estimator")).to_have_value("Ridge")
    expect(tab.field("Metric")).to_contain_text("Mean absolute error (lower is better)")


def test_columns_can_be_left_out_and_an_id_let_in(tab, server):
    table = fruit().rename_axis("id").reset_index()
    tab.open(f"/datasets/{server.upload(table)['id']}/tune")
    tab.button("Choose columns").first.click()
    expect(tab.field("id")).not_to_be_checked()
    tab.field("id").check()
    tab.field("colour").uncheck()
    assert server.finish(tab.start_job())["features"] == ["id", "weight"]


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
        {"search": {"kind": "race"}},
    ],
)
def test_an_unedited_job_runs_again_as_it_was(tab, server, changes):
    job = server.tune(**changes)
    tab.open(f"/jobs/{job['id']}").link("Edit and run again").click()
    again = tab.start_job()
    assert again != job["id"]
    assert repr(server.finish(again)["spec"]) == repr(job["spec"])

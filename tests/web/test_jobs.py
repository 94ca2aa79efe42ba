import re

import pytest
from playwright.sync_api import expect

from tests.server import ok
from tests.web.browser import NARROW
from tests.web.tables import ENDLESS, fruit


def test_a_running_job_is_watched_and_cancelled(tab, server):
    job = server.submit(**ENDLESS)
    try:
        tab.open(f"/jobs/{job['id']}").sees("2 of 4 cells")
        expect(tab.page.get_by_role("progressbar")).to_have_js_property("position", 0.5)
        tab.sees(re.compile("(About .*|A few seconds) left"))
        expect(tab.column("Leaderboard", 3)).to_have_text(["1"])
        tab.button("Cancel the job").press("Enter")
        tab.sees("Cancelled after 2 of 4 cells")
        assert server.job(job["id"])["status"] == "cancelled"
        expect(tab.link("Edit and run again")).to_be_focused()
        expect(tab.column("Candidates", 2).first).to_contain_text("±")
    finally:
        server.http.post(f"/jobs/{job['id']}/cancel")


def test_a_race_shows_its_dropped_candidates_with_their_scores_so_far(tab, server):
    grid = {"n_neighbors": [5, 9, 15, 200, 250, 300]}
    job = server.tune(dataset="breast_cancer", param_grid=grid, search={"kind": "race"})
    tab.open(f"/jobs/{job['id']}")
    expect(tab.column("Candidates", 1).last).to_have_text("Dropped")
    expect(tab.column("Candidates", 2).last).to_contain_text("on 1 of 3 splits")


def test_a_failed_job_says_why(tab, server):
    submitted = server.submit(**ENDLESS | {"param_grid": {"max_iter": [10**6]}}, fit_time_limit=0.2)
    tab.open(f"/jobs/{submitted['id']}")
    job = server.job(submitted["id"], wait=120)
    assert job["status"] == "failed"
    expect(tab.page.get_by_role("alert")).to_have_text(job["error"].replace("`", ""))
    expect(tab.link("Use the model")).to_have_count(0)


def test_an_error_is_shown_as_itself_and_the_grid_widens(tab, server):
    grid = {"alpha": [1000.0, 10000.0, 100000.0]}
    job = server.tune(
        dataset="diabetes", estimator="Ridge", param_grid=grid, scoring="neg_mean_absolute_error"
    )
    tab.open(f"/jobs/{job['id']}").sees(
        f"{-job['holdout_score']:.2f}Mean absolute error, lower is better"
    )
    interval = job["holdout_interval"]
    tab.sees(f"95% interval: {-interval['high']:.2f} to {-interval['low']:.2f}")
    [wider] = (each["param_grid"] for each in job["findings"] if each["param_grid"])
    tab.button("Widen the grid").click()
    expect(tab.page).not_to_have_url(re.compile(job["id"]))
    widened = server.finish(tab.shown_id)
    assert repr(widened["spec"]) == repr(job["spec"] | {"param_grid": wider})
    tab.sees("9 reused")


def test_a_sort_covers_every_page_of_candidates(tab, server):
    grid = {"alpha": {"range": [1, 1051]}}
    job = server.tune(dataset="diabetes", estimator="Ridge", param_grid=grid, cv=2)
    tab.open(f"/jobs/{job['id']}").sees("1–10 of 1,050")
    assert not [url for url in tab.requests if "limit=1000" in url]
    tab.button("alpha").click()
    expect(tab.column("Candidates", 3)).to_have_text([str(alpha) for alpha in range(1, 11)])
    tab.button("alpha").click()
    expect(tab.page.locator("[aria-sort=descending]")).to_have_text("alpha")
    tab.button("Next").click()
    expect(tab.column("Candidates", 3)).to_have_text(
        [str(alpha) for alpha in range(1040, 1030, -1)]
    )
    tab.link("Jobs").first.click()
    tab.table("Jobs").wait_for()
    tab.page.go_back()
    tab.sees("11–20 of 1,050")
    tab.button("Use instead").first.click()
    expect(tab.page).not_to_have_url(re.compile(job["id"]))
    assert server.finish(tab.shown_id)["best_params"] == {"alpha": 1040}


def test_the_list_of_jobs_follows_the_server_sorts_by_metric_and_keeps_its_place(tab, server):
    dataset = server.upload("x,y\n" + "".join(f"{n % 7},{n % 7 > 3}\n" for n in range(60)))["id"]
    common = {"dataset": dataset, "target": "y", "tags": {"list": "live"}}
    tab.open("/jobs").unfold("Filter")
    tab.field("Tag").fill("list:live")
    tab.button("Apply").click()
    tab.sees("No job matches")
    server.tune(**common, param_grid={"model": ["SVC"]})
    server.tune(**common, param_grid={"model": ["DummyClassifier"]})
    server.tune(**common, estimator="SVC", params={"C": 3}, param_grid={}, scoring="roc_auc")
    names = tab.table("Jobs").locator("td strong")
    expect(names).to_have_text(["SVC", "DummyClassifier", "SVC"])
    expect(tab.column("Jobs", 1).first).to_contain_text("C=3")
    tab.button("Cross-validated").click()
    by_metric = [re.compile(name) for name in ("^Accuracy", "^Accuracy", "^ROC AUC")]
    expect(tab.column("Jobs", 4)).to_have_text(by_metric)
    tab.link("DummyClassifier").click()
    expect(tab.heading("DummyClassifier")).to_be_visible()
    tab.page.go_back()
    expect(tab.column("Jobs", 4)).to_have_text(by_metric)
    assert not [url for url in tab.requests if "limit=1000" in url]


def test_a_threshold_is_chosen_by_cost_and_becomes_a_model(tab, server):
    spec = {"target": "ripe", "estimator": "LogisticRegression", "param_grid": {"C": [0.01]}}
    job = server.tune(dataset=server.upload(fruit(80))["id"], **spec)
    tab.open(f"/jobs/{job['id']}").field("Cost of a false positive").fill("1")
    tab.button("Find the threshold").click()
    expect(tab.error_beside("Cost of a false negative")).to_contain_text("both")
    tab.field("Cost of a false negative").fill("9")
    tab.button("Find the threshold").click()
    expect(tab.table("Thresholds")).to_contain_text("Cost per row")
    path = f"/jobs/{job['id']}/thresholds?false_positive=1&false_negative=9"
    best = ok(server.http.get(path))["best"]["threshold"]
    tab.button("Make a model at this threshold").click()
    expect(tab.page).not_to_have_url(re.compile(job["id"]))
    server.finish(tab.shown_id)
    expect(tab.page.locator(".ledger")).to_contain_text(f"Threshold{best}")
    tab.link("Use the model").click()
    tab.heading("About").wait_for()
    tab.sees(f"Threshold{best}")


def test_plots_are_chosen_and_a_failed_candidate_has_its_reason(tab, server):
    job = server.tune(param_grid={"n_neighbors": [1, 5, 9, 500], "p": [1, 2]})
    tab.open(f"/jobs/{job['id']}")
    expect(tab.column("Candidates", 1).last).to_contain_text("n_neighbors=500 needs")
    picture = tab.page.locator("figure img")
    tab.field("Parameters to plot").select_option(label="Accuracy by p")
    expect(picture).to_have_attribute("alt", "Accuracy by p")
    tab.page.get_by_text("Confusion matrix").click()
    expect(picture).to_have_attribute("alt", "Confusion matrix")
    tab.sees_a_plot()
    tab.page.set_viewport_size(NARROW)
    tab.button("Enlarge").click()
    assert tab.page.locator("dialog img").bounding_box()["width"] > 2 * NARROW["width"]
    tab.button("Close").click()
    numbers = [str(each["index"]) for each in server.results(job["id"], sort="rank")]
    expect(tab.column("Candidates", 5)).to_have_text(numbers)


@pytest.mark.parametrize(
    ("changes", "shown"),
    [
        ({"holdout": None, "nested_cv": 2}, "Nested CV"),
        ({"search": {"kind": "halving"}}, "Rows"),
        ({"param_grid": {}, "cv": {"kind": "leave_one_out"}}, "Leave one out"),
        ({"scoring": ["accuracy", "neg_log_loss"]}, "Log loss, hold-out"),
        ({"param_grid": {"model": [{"estimator": "GaussianNB"}, {"estimator": "SVC"}]}}, "SVC"),
    ],
)
def test_other_kinds_of_job_are_shown_whole(tab, server, changes, shown):
    tab.open(f"/jobs/{server.tune(**changes)['id']}")
    expect(tab.page.get_by_text(shown, exact=True).first).to_be_visible()
    expect(tab.page.locator("main")).not_to_contain_text(re.compile(r"undefined|NaN|\[object"))

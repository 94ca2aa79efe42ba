import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.server import ok
from tests.web.tables import fruit


@pytest.fixture(scope="module")
def model_id(browser, server):
    """An SVC, which has no probabilities."""
    dataset = server.upload(fruit())["id"]
    return server.tune(dataset=dataset, target="ripe", estimator="SVC", param_grid={})["model_id"]


def test_a_bad_value_is_refused_and_a_missing_one_accepted(tab, model_id):
    tab.open(f"/models/{model_id}").field("weight").fill("heavy")
    tab.button("Predict").click()
    refusal = tab.page.get_by_role("alert").filter(has_text="heavy")
    expect(refusal).to_contain_text("weight")
    tab.field("weight").fill("148")
    tab.field("colour").select_option(label="(missing)")
    tab.button("Predict").click()
    expect(tab.page.locator(".answer .figure")).to_have_text("yes")
    expect(refusal).to_have_count(0)
    tab.field("colour").select_option(label="Another value…")
    expect(tab.page.locator(".answer .figure")).to_have_count(0)
    tab.field("Another colour").fill("mauve")
    tab.button("Predict").click()
    expect(tab.page.locator(".answer .notice")).to_contain_text("mauve")


def test_a_file_is_scored_or_only_predicted_or_refused(tab, server, model_id):
    table = fruit(90)
    text = table.to_csv(index=False)
    score = ok(server.http.post(f"/models/{model_id}/score", content=text))
    tab.open(f"/models/{model_id}").choose_file("new.csv", text)
    tab.sees(f"Accuracy{score['score']:.4f}")
    counts = [str(count) for row in score["confusion_matrix"]["counts"] for count in row]
    expect(tab.table("Confusion matrix").locator("td span")).to_have_text(counts)
    unknown = table.drop(columns="ripe").assign(colour="teal")
    tab.choose_file("unknown.csv", unknown.to_csv(index_label="id"))
    tab.sees("its predictions are ready")
    expect(tab.page.locator(".notice", has_text="teal")).to_be_visible()
    tab.field("Columns to keep").fill("id")
    assert list(pd.read_csv(tab.download("Download predictions"))["id"]) == list(range(90))
    tab.choose_file("other.csv", "colour,size\nred,1\ngreen,2\n")
    expect(tab.page.locator(".notice.bad")).to_contain_text("weight")
    expect(tab.button("Download predictions")).to_have_count(0)


def test_a_wide_model_shows_its_last_columns_on_request(tab, server):
    job = server.tune(dataset="digits", param_grid={})
    tab.open(f"/models/{job['model_id']}").page.get_by_text(re.compile(r"\d+ more columns")).click()
    tab.field("pixel_7_6").fill("11")
    assert '"pixel_7_6":11' in tab.copy_curl()


def test_an_alias_moves_only_when_confirmed(tab, server, model_id):
    mine = server.tune()["model_id"]
    ok(server.http.put("/aliases/taken", json={"model_id": model_id}))
    tab.open(f"/models/{mine}").field("Alias").fill("not allowed")
    tab.button("Set").click()
    expect(tab.error_beside("Alias")).to_contain_text("letters, digits")
    tab.field("Alias").fill("taken")
    for answer, named in (("Keep it", model_id), ("Move alias", mine)):
        tab.button("Set").click()
        tab.button(answer).click()
        if named == mine:  # an iris model cannot take the callers' fruit
            expect(tab.page.get_by_role("dialog")).to_contain_text("sepal")
            tab.button("Move it anyway").click()
        expect(tab.page.locator("form[aria-busy]")).to_have_count(0)
        assert ok(server.http.get("/aliases/taken"))["model_id"] == named

    tab.button("Delete").click()
    tab.button("Delete model").click()
    expect(tab.page.locator("#toasts")).to_contain_text("The alias 'taken' names this model")
    tab.button("Remove taken").click()
    tab.button("Remove alias").click()
    expect(tab.link("/models/taken")).to_have_count(0)
    assert server.http.get("/aliases/taken").status_code == 404


def test_an_alias_page_follows_the_alias_and_rolls_it_back(tab, server):
    jobs = [server.tune(param_grid={"n_neighbors": [k]}, tags={"set": "rolled"}) for k in (2, 4, 6)]
    first, second, third = (job["model_id"] for job in jobs)
    for model in (first, second):
        ok(server.http.put("/aliases/rolled", json={"model_id": model}))
    tab.open("/models?tag=set:rolled")
    expect(tab.column("Models", 1)).to_contain_text([third, second, first])
    tab.column("Models", 1).nth(1).get_by_role("link", name="rolled", exact=True).click()
    expect(tab.column("History", 1)).to_have_text([second, first])

    ok(server.http.put("/aliases/rolled", json={"model_id": third}))
    tab.button("Predict").click()
    tab.sees(f"This answer is from {third}")
    tab.button("Show that model").click()
    expect(tab.column("History", 1)).to_have_text([third, second, first])
    assert server.http.delete(f"/jobs/{jobs[0]['id']}").status_code == 204
    for earlier in (second, first):
        tab.button("Roll back").click()
        tab.button("Roll alias back").click()
        expect(tab.page.locator(".trail")).to_contain_text(earlier)
    tab.sees("Its job was deleted.")
    assert "KNeighborsClassifier" in tab.download("Download the script").read_text()


def test_a_prediction_is_explained_with_its_interval(tab, server):
    model = server.tune(dataset="diabetes", estimator="Ridge", param_grid={})["model_id"]
    tab.open(f"/models/{model}").field("Interval").select_option("0.9")
    tab.field("Explain").check()
    tab.button("Predict").click()
    reply = tab.run_curl()
    [(low, high)], [explained] = reply["intervals"], reply["explanations"]
    tab.sees(f"90% interval: {low:#.4g} to {high:#.4g}")
    largest = sorted(explained["contributions"].items(), key=lambda each: -abs(each[1]))
    names = [name for name, _ in largest[:8]] + ["2 others"]
    expect(tab.page.locator(".explanation .name")).to_have_text(names)


def test_on_new_data_a_model_is_checked_for_drift_compared_and_retrained(tab, server):
    old, new = server.upload(fruit(200)), server.upload(fruit(300).eval("weight = weight + 20"))
    common = {"dataset": old["id"], "target": "ripe", "param_grid": {}}
    dummy = server.tune(**common, estimator="DummyClassifier")["model_id"]
    model = server.tune(**common, estimator="DecisionTreeClassifier")["model_id"]
    ok(server.http.post(f"/models/{model}/predict", json={"dataset": old["id"]}))
    tab.open(f"/models/{model}").sees("Nothing drifted, in 200 rows.")
    tab.field("Dataset").select_option(new["id"])
    tab.button("Check for drift").click()
    expect(tab.table("Drift").last.locator("tr", has_text="weight")).to_contain_text("Drifted")
    tab.field("Another model").select_option(dummy)
    tab.button("Compare").click()
    tab.sees("This model is better.")
    tab.button("Retrain").click()
    tab.page.wait_for_url("**/#/jobs/*")
    assert server.finish(tab.shown_id)["spec"]["dataset"] == new["id"]

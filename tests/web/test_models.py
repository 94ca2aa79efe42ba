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


def test_a_file_is_scored_or_only_predicted_or_refused(tab, server, model_id):
    table = fruit(90)
    text = table.to_csv(index=False)
    score = ok(server.http.post(f"/models/{model_id}/score", content=text))
    tab.open(f"/models/{model_id}").choose_file("new.csv", text)
    tab.sees(f"Accuracy{score['score']:.4f}")
    counts = [str(count) for row in score["confusion_matrix"]["counts"] for count in row]
    expect(tab.table("Confusion matrix").locator("td span")).to_have_text(counts)
    tab.choose_file("unknown.csv", table.drop(columns="ripe").to_csv(index=False))
    tab.sees("its predictions are ready")
    assert len(pd.read_csv(tab.download("Download predictions"))) == 90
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
        expect(tab.page.locator("form[aria-busy]")).to_have_count(0)
        assert ok(server.http.get("/aliases/taken"))["model_id"] == named

    tab.button("Delete").click()
    tab.button("Delete model").click()
    expect(tab.page.locator("#toasts")).to_contain_text("The alias 'taken' names this model")
    tab.button("Remove taken").click()
    tab.button("Remove alias").click()
    expect(tab.link("/models/taken")).to_have_count(0)
    assert server.http.get("/aliases/taken").status_code == 404

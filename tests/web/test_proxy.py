"""The pages, and the introduction in /docs, under a prefix and behind the manual's proxy."""

import json

import pytest
from playwright.sync_api import expect

from tests.nginx import documented_proxy
from tests.server import Server, ok
from tests.web.tables import ENDLESS, fruit


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("proxy")
    with (
        Server(tmp_path, workers=2, api_key="secret", root_path="/foldwise") as server,
        documented_proxy(tmp_path, server) as running,
    ):
        yield running


def try_it_out(page, operation, fill=lambda block: None):
    block = page.locator(f"#operations-{operation}")
    block.locator(".opblock-summary-control").click()
    block.get_by_role("button", name="Try it out").click()
    fill(block)
    block.get_by_role("button", name="Execute").click()
    return json.loads(block.locator(".live-responses-table .highlight-code pre").inner_text())


def test_the_examples_tune_predict_and_upload(visit, proxy):
    tab = visit(proxy, ignore_https_errors=True)
    page = tab.page
    page.goto(f"{proxy.url}/docs")
    tab.button("Authorize").click()
    page.locator(".modal-ux input").fill("secret")
    page.keyboard.press("Enter")
    page.locator(".close-modal").click()

    model = try_it_out(page, "jobs-create_job")["model_id"]
    assert model
    answer = try_it_out(page, "predict-predict", lambda b: b.get_by_placeholder("ref").fill(model))
    assert answer["predictions"] == [1]

    dataset = try_it_out(page, "datasets-upload_dataset")
    paths = proxy.http.get("/openapi.json").json()["paths"]
    example = paths["/jobs"]["post"]["requestBody"]["content"]["application/json"]["examples"]
    job = proxy.http.post(
        "/jobs?wait=300", json=example["grid"]["value"] | {"dataset": dataset["id"]}
    )
    assert job.json()["status"] == "succeeded"


def test_a_job_is_watched_live_and_a_file_uploaded(visit, proxy):
    tab = visit(proxy, ignore_https_errors=True).open()
    tab.field("API key").fill("secret")
    tab.page.keyboard.press("Enter")
    tab.choose_file("fruit.csv", fruit().to_csv(index=False))
    tab.link("Tune a model").click()
    assert f"curl '{proxy.url}/jobs" in tab.copy_curl()

    job = ok(proxy.http.post("/jobs", json=ENDLESS | {"target": "target"}), 202)
    tab.open(f"/jobs/{job['id']}").sees("Running")
    expect(tab.page.get_by_role("progressbar")).to_be_visible()
    tab.sees("2 of 4 cells")
    expect(tab.column("Leaderboard", 3)).to_have_text(["1"])
    proxy.http.post(f"/jobs/{job['id']}/cancel")
    tab.sees("Cancelled after 2 of 4 cells")
    assert len([url for url in tab.requests if url.endswith("/events")]) == 1

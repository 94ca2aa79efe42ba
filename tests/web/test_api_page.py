"""The introduction in /docs works as written, here through the manual's proxy."""

import json

import pytest

from tests.nginx import documented_proxy
from tests.server import Server


@pytest.fixture
def proxy(tmp_path):
    with (
        Server(tmp_path, workers=1, api_key="secret", root_path="/foldwise") as server,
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

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.server import Server, ok


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    limits = {"time_limit": 20, "max_cells": 2000}
    with Server(tmp_path_factory.mktemp("fresh"), workers=1, **limits) as running:
        yield running


def operations(server):
    paths = ok(server.http.get("/openapi.json"))["paths"]
    return [(m.upper(), path, op) for path, ops in paths.items() for m, op in ops.items()]


def test_the_page_loads_nothing_from_another_host(fresh):
    links = re.findall(r'(?:src|href)="(.*?)"', fresh.http.get("/docs").text)
    assert len(links) >= 2
    for link in links:
        assert link.startswith("/")
        assert fresh.http.get(link).status_code == 200


def test_every_route_has_a_summary_and_typed_replies(fresh):
    for method, path, operation in operations(fresh):
        assert operation["summary"] != operation["operationId"].replace("_", " ").title()
        successes = {k: v for k, v in operation["responses"].items() if k.startswith("2")}
        assert successes, (method, path)
        for reply in successes.values():
            for content in reply.get("content", {}).values():
                assert content.get("schema") or content.get("itemSchema"), (method, path)


def test_every_body_example_succeeds_on_a_new_install(fresh):
    def examples(content):
        listed = [example["value"] for example in content.get("examples", {}).values()]
        return listed or ([content["example"]] if "example" in content else [])

    job = fresh.tune()
    names = {"id": job["id"], "ref": job["model_id"], "name": "example", "version": "1"}
    tried = set()
    for method, path, operation in operations(fresh):
        for kind, content in operation.get("requestBody", {}).get("content", {}).items():
            for example in examples(content):
                if path.startswith("/aliases"):  # no example can know an id
                    example = example | {"model_id": job["model_id"]}
                body = {"json": example} if kind == "application/json" else {"content": example}
                query = {"wait": 300} if path == "/jobs" else {}
                query |= {"with": job["model_id"]} if path.endswith("/compare") else {}
                reply = fresh.http.request(
                    method,
                    path.format(**names),
                    params=query,
                    headers={"Content-Type": kind},
                    **body,
                )
                assert reply.is_success, (path, example, reply.text)
                assert path != "/jobs" or reply.json()["status"] == "succeeded"
                tried.add(path)
    assert tried == {path for _, path, operation in operations(fresh) if "requestBody" in operation}


def test_schemathesis_finds_no_500_and_no_reply_outside_the_schema(fresh, tmp_path):
    job = fresh.tune()
    assert "Traceback" not in fresh.log
    fresh.stop()
    # An automatic search fits until its time is up, and some generated bodies start one.
    fresh.settings["time_limit"] = 3
    fresh.start()
    # Real ids take the generated bodies and queries past the 404s.
    (tmp_path / "schemathesis.toml").write_text(
        f"""
        [[operations]]
        include-path-regex = "^/jobs/"
        exclude-method = "DELETE"
        parameters = {{ "path.id" = "{job["id"]}" }}
        [[operations]]
        include-path-regex = "models/.ref"
        exclude-method = "DELETE"
        parameters = {{ "path.ref" = "{job["model_id"]}" }}
        """
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    run = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{fresh.url}/openapi.json"),
            *("--checks", f"{checks},response_schema_conformance", "--seed", "1"),
            *("--phases", "examples,fuzzing", "--max-examples", "20", "--no-color"),
            *("--suppress-health-check", "all", "--request-timeout", "120"),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout[-8000:] + run.stderr[-2000:]
    assert "Traceback" not in fresh.log

"""Clients generated from the OpenAPI document can upload, tune and predict."""

import json
import os
import subprocess
import sys

import pytest

from tests.programs import program
from tests.server import ok

NPM_PACKAGES = ["openapi-fetch@0.17.0", "openapi-typescript@7.13.0", "typescript@5.9.3"]
TABLE = "size,label\n" + "".join(f"{n}.5,{'small' if n < 20 else 'large'}\n" for n in range(40))

PYTHON = """
import io, json, sys
from generated import Client, models, types
from generated.api.datasets import upload_dataset
from generated.api.jobs import create_job
from generated.api.predict import predict

client = Client(sys.argv[1], httpx_args={"trust_env": False})
dataset = upload_dataset.sync(client=client, body=types.File(io.BytesIO(sys.argv[2].encode())))
spec = models.JobSpec(dataset=dataset.id, target="label", estimator="LogisticRegression", cv=3)
job = create_job.sync(client=client, body=spec, wait=300)
rows = models.PredictRequest(rows=[[1], [39]])
answer = predict.sync(job.model_id, client=client, body=rows)
refusal = predict.sync("nothing", client=client, body=rows)
print(json.dumps([answer.predictions, refusal.code]))
"""

TYPESCRIPT = """
import createClient from "openapi-fetch";
import type { paths } from "./schema.js";

declare const process: { argv: string[] };
const { POST } = createClient<paths>({ baseUrl: process.argv[2] });
const dataset = await POST("/datasets", {
  body: process.argv[3],
  bodySerializer: (text) => text,
  headers: { "Content-Type": "text/csv" },
});
const job = await POST("/jobs", {
  params: { query: { wait: 300 } },
  body: { dataset: dataset.data!.id, target: "label", estimator: "LogisticRegression", cv: 3 },
});
const predict = (ref: string) =>
  POST("/models/{ref}/predict", { params: { path: { ref } }, body: { rows: [[1], [39]] } });
const answer = (await predict(job.data!.model_id!)).data!;
const refusal = (await predict("nothing")).error!;
console.log(JSON.stringify([typeof answer === "string" || answer.predictions, refusal.code]));
"""


@pytest.fixture
def run(server, tmp_path):
    """Runs a command in a folder that holds the OpenAPI document."""
    (tmp_path / "openapi.json").write_text(json.dumps(ok(server.http.get("/openapi.json"))))

    def run_command(*command):
        variables = os.environ | {"REDOCLY_TELEMETRY": "off", "npm_config_update_notifier": "false"}
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    return run_command


def test_python(server, run, tmp_path):
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    generate = (
        "generate --path openapi.json --config config.json --meta none --output-path generated"
    )
    done = run(sys.executable, "-m", "openapi_python_client", *generate.split())
    said = done.stdout + done.stderr
    assert "not be generated" not in said, said
    assert "Unable to process schema" not in said, said
    answers = run(sys.executable, "-c", PYTHON, server.url, TABLE).stdout
    assert json.loads(answers) == [["small", "large"], "not_found"]


def test_typescript(server, run, tmp_path):
    (tmp_path / "package.json").write_text('{"type": "module"}')
    (tmp_path / "main.ts").write_text(TYPESCRIPT)
    quietly = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
    run(program("npm"), "install", *quietly, *NPM_PACKAGES)
    run("node_modules/.bin/openapi-typescript", "openapi.json", "--output", "schema.d.ts")
    options = "--strict --skipLibCheck --module nodenext --target es2022"
    run("node_modules/.bin/tsc", *options.split(), "main.ts")
    answers = run(program("node"), "main.js", server.url, TABLE).stdout
    assert json.loads(answers) == [["small", "large"], "not_found"]

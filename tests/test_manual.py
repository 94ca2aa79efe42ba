"""The manual stays true."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import load_iris

from foldwise.settings import Settings
from tests import guide_tables
from tests.manual import PAGES, ROOT, blocks
from tests.server import environment, ok

needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")


@pytest.fixture
def run(server, tmp_path):
    """Runs an example against the test's server, in a folder with the files that examples name."""
    flowers = load_iris(as_frame=True).frame
    for name in ("flowers.csv", "air.csv"):
        flowers.assign(station=7).to_csv(tmp_path / name, index=False)
    flowers.rename(columns={"target": "churn"}).to_csv(tmp_path / "churn.csv", index=False)

    def run_example(language, text, **variables):
        text = re.sub(r"(localhost|127.0.0.1):8000", server.url.removeprefix("http://"), text)
        strict = f'curl() {{ command curl --fail "$@"; }}\n{text}'
        shell = ["bash", "-euo", "pipefail", "-c", strict]
        variables = environment() | variables | {"no_proxy": "*"}
        variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
        command = [sys.executable, "-c", text] if language == "python" else shell
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, (text, done.stderr)
        return done.stdout

    # An alias refuses a model of another table, and the examples share this name.
    server.http.delete("/aliases/churn")
    yield run_example
    server.http.delete("/aliases/churn")


@needs_curl
def test_the_readmes_first_screen(run):
    (script,) = blocks("README.md", "bash")
    assert json.loads(run("sh", script))["predictions"] == [0]


@needs_curl
def test_the_examples_of_serving(server, run):
    first, second = (server.tune()["model_id"] for _ in range(2))
    ok(server.http.put("/aliases/iris", json={"model_id": first}))
    for language in ("sh", "python"):
        for text in blocks("docs/serving.md", language):
            if "models check" not in text:  # which needs a database of its own, and has its tests
                run(language, re.sub("model_[0-9a-f]{16}", second, text))
    history = ok(server.http.get("/aliases/iris"))["history"]
    assert [change["model_id"] for change in history[:3]] == [first, second, first]


@needs_curl
def test_the_examples_of_uploading_and_of_the_script(server, run):
    (uploads, reread), (script,) = blocks("docs/data.md", "sh"), blocks("docs/trust.md", "sh")
    assert '"name":"station","type":"category"' in run("sh", uploads)
    dataset = server.upload(load_iris(as_frame=True).frame.assign(station=7))["id"]
    assert '"name":"station","type":"category"' in run("sh", reread, DATASET=dataset)
    job = server.tune(dataset=dataset)
    assert str(job["best_score"])[:5] in run("sh", script, JOB=job["id"], DATASET=dataset)


@needs_curl
def test_the_guide(run, tmp_path):
    guide_tables.write(tmp_path)
    scripts = "\n".join(blocks("docs/guide.md", "python"))
    printed = run("python", scripts.replace("time_limit=30", 'time_limit=30, families=["linear"]'))
    assert 0 < float(re.search(r"threshold (\S+)", printed)[1]) < 0.5
    assert "'tenure'" in printed and "difference" in printed
    assert re.search(r"drifted .*'temp'", printed) and printed.endswith("True\n")
    ids = pd.read_csv(tmp_path / "current.csv")["customerID"].tolist()
    assert pd.read_csv(tmp_path / "at_risk.csv")["customerID"].tolist() == ids
    churn, survival = (json.loads(run("sh", text)) for text in blocks("docs/guide.md", "sh"))
    assert (churn["kept"], survival["predictions"]) == ({"customerID": ids}, [1])


def test_the_clients_example(run):
    (text,) = blocks("docs/client.md", "python")
    assert "n_neighbors" in run("python", text)


@pytest.mark.parametrize(
    ("name", "field"), Settings.model_fields.items(), ids=Settings.model_fields
)
def test_every_setting_is_documented_with_its_default(name, field):
    page = (ROOT / "docs/operation.md").read_text()
    row = re.search(rf"^\| `FOLDWISE_{name.upper()}` \| (.*?) \|", page, re.M)
    assert row
    if field.default:
        assert row[1].strip("`") == str(field.default)


def test_no_page_names_a_setting_that_does_not_exist():
    named = {name for page in PAGES for name in re.findall(r"FOLDWISE_(\w+)", page.read_text())}
    assert {name.lower() for name in named} - set(Settings.model_fields) <= {"url", "test_postgres"}


def test_every_page_is_listed_and_every_link_leads_somewhere():
    linked = set()
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
            linked |= {(page.parent / target).resolve()} if page.name == "README.md" else set()
    assert set(PAGES[1:]) <= linked


def test_every_whole_job_on_a_sample_passes_the_checks(server):
    texts = [text for page in PAGES for text in blocks(page, "json")]
    jobs = [json.loads(text) for text in texts if re.match(r'{\s*"dataset": "[a-z_]+", "t', text)]
    assert len(jobs) >= 5
    for job in jobs:
        ok(server.http.post("/jobs/check", json=job))

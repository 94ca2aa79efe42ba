"""The manual stays true."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from service.settings import Settings
from tests.manual import PAGES, ROOT, blocks
from tests.server import environment, ok


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_readmes_first_screen(server, tmp_path):
    (script,) = blocks("README.md", "bash")
    variables = environment()
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
    run = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script.replace("localhost:8000", server.url)],
        cwd=tmp_path,
        env=variables | {"no_proxy": "*"},
        capture_output=True,
        check=True,
    )
    assert json.loads(run.stdout)["predictions"] == [0]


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

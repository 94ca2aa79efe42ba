"""A pytest plugin that fails a test if a fast path failed, in any process that the test used."""

import os
import re
import tempfile
from pathlib import Path

import pytest

from foldwise.engine.fast_paths import FAILURES_FILE


def pytest_configure(config):
    """Servers and workers inherit the variable, so they all append to this process's file."""
    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    os.environ[FAILURES_FILE] = str(Path(folder.name, "failures"))


def _take_report():
    file = Path(os.environ[FAILURES_FILE])
    if not file.exists():
        return ""
    return file.replace(file.with_name("taken")).read_text()


def failed_paths():
    """The names of the fast paths that have failed, for a test that makes them fail on purpose."""
    return set(re.findall(r"^Fast path (\S+) failed:$", _take_report(), re.MULTILINE))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    finally:
        if report := _take_report():
            pytest.fail(report[:10_000], pytrace=False)


pytest_runtest_teardown = pytest_runtest_call

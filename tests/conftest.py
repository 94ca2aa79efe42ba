import gc
import os
import re
from collections import defaultdict

import pytest

from foldwise.catalogue.registry import ENTRIES
from tests.databases import db, location, postgres_url  # noqa: F401
from tests.forking.launcher import forking
from tests.inspecting import cache_lookups
from tests.server import Server

pytest_plugins = ["tests.fast_paths"]
cache_lookups()


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Spare the garbage collector its walks through the libraries, during imports and after."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


def pytest_collection_modifyitems(items):
    _spread_folders(items)
    _skip_without_lightgbm(items)


def _spread_folders(items):
    """Spread each folder's files over the run, so that those that mostly wait do not coincide.

    The longest files come early, so that no process is left to finish one alone.
    """
    folders = defaultdict(list)
    for file in dict.fromkeys(item.path for item in items):
        folders[file.parent].append(file)
    place = {file: at / len(files) for files in folders.values() for at, file in enumerate(files)}
    early = ("web", "cluster", "cli", "formats", "jobs")
    items.sort(key=lambda item: place[item.path] * (0.8 if item.path.parent.name in early else 1))


def _skip_without_lightgbm(items):
    """LightGBM's wheel needs the system's OpenMP, which a bare machine lacks. CI must have it."""
    for item in items:
        uses_it = re.search("lightgbm|lgbm", item.name, re.IGNORECASE)
        if uses_it and not os.environ.get("CI") and not ENTRIES["LGBMClassifier"].installed:
            item.add_marker(pytest.mark.skip(reason="LightGBM cannot load here"))


@pytest.fixture(scope="session", autouse=True)
def forked_commands():
    with forking():
        yield


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with default settings, for tests that neither stop it nor count its objects."""
    with Server(tmp_path_factory.mktemp("server"), workers=2) as running:
        yield running

import os

import pytest

from tests.server import Server
from tests.web.browser import CHROMIUM, NO_CHROMIUM, Tab, chromium


# Per module: while Playwright runs, its event loop keeps other tests from starting their own.
@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(NO_CHROMIUM)
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens tabs, none of which may log an error or call another host."""
    tabs = []

    def new_tab(server, **options):
        tabs.append(Tab(browser, server, **options))
        return tabs[-1]

    yield new_tab
    for tab in tabs:
        tab.context.close()
    assert [fault for tab in tabs for fault in tab.faults] == []


@pytest.fixture
def tab(visit, server):
    return visit(server)


@pytest.fixture(scope="module")
def locked(browser, tmp_path_factory):
    """A server that wants a key, and starts empty."""
    with Server(tmp_path_factory.mktemp("locked"), workers=1, api_key="open-sesame") as running:
        yield running

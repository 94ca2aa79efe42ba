import pytest

from tests.server import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with default settings, for tests that neither stop it nor count its objects."""
    with Server(tmp_path_factory.mktemp("server"), workers=2) as running:
        yield running

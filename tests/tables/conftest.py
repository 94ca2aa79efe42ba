import pytest

from service.schemas.datasets import ReadOptions
from service.settings import Settings
from service.tables.read import read_table


@pytest.fixture
def save(tmp_path):
    def save(content):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(save):
    def read(content, expect=None, target=None, limits=None, **options):
        settings = Settings(**limits or {})
        return read_table(save(content), ReadOptions(**options), settings, expect, target)

    return read

from types import SimpleNamespace

import pandas as pd
import pytest

from foldwise.schemas.datasets import ReadOptions
from foldwise.settings import Settings
from foldwise.tables.read import read_batches, read_table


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
        """As an upload is read or, with `expect`, as a model's input is."""
        file = save(content), ReadOptions(**options), Settings(**limits or {})
        if expect is None:
            return read_table(*file)
        warnings = []
        frames = read_batches(*file, expect, target=target, warnings=warnings)
        return SimpleNamespace(frame=pd.concat(frames, ignore_index=True), warnings=warnings)

    return read

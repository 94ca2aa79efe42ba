"""The wheel that `pip install .` builds holds the whole product, and nothing else."""

import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in found if "__pycache__" not in path.parts}


def test_it_holds_the_code_the_pages_and_the_migrations(installed):
    migrations = {"_migrations" / path for path in files(ROOT / "alembic")}
    shipped = files(installed / "foldwise")
    assert shipped == files(ROOT / "service/foldwise") | migrations
    assert {Path("py.typed"), Path("web/static/index.html"), Path("_migrations/env.py")} <= shipped
    assert [path.name for path in installed.iterdir() if path.suffix != ".dist-info"] == [
        "foldwise"
    ]


def test_it_makes_a_database_beside_a_users_own_service_module(installed, tmp_path):
    (tmp_path / "service.py").write_text("raise SystemExit('the wrong module')")
    code = (
        "import sys; sys.path.insert(1, sys.argv[1]); import foldwise.cli;"
        "assert foldwise.__file__.startswith(sys.argv[1]);"
        "from foldwise.store.migrate import open_database, require_this_format;"
        "require_this_format(open_database('new.db'))"
    )
    subprocess.run([sys.executable, "-c", code, installed], cwd=tmp_path, check=True)

import re
import sqlite3
from contextlib import closing
from functools import partial

import pytest

from tests.cli.running import KNN, call, finish, run, start
from tests.server import Server, eventually


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("live"), workers=1, api_key="first") as running:
        yield running


def test_keys_take_effect_on_a_running_server(live):
    operate, remote = partial(call, db=live.settings["db"]), partial(call, url=live.url)
    model = live.tune()["model_id"]
    assert "FOLDWISE_API_KEY" in remote("models").error(4)

    secret = operate("keys", "create", "shop", "--role", "predict").text.strip()
    eventually(lambda: remote("models", "show", model, api_key=secret).code == 0)
    assert "only predict" in remote("jobs", api_key=secret).error(4)

    listed = operate("keys").text
    assert secret not in listed
    key_id = re.search(r"(key_\w+) +predict .* shop", listed)[1]
    assert operate("keys", "revoke", key_id).code == 0
    eventually(lambda: remote("models", "show", model, api_key=secret).code == 4)
    assert key_id in operate("keys", "revoke", key_id).error(3)


def test_a_backup_of_a_live_database_restores(live, tmp_path):
    remote = partial(call, url=live.url, api_key="first")
    model = remote("tune", "iris", *KNN, "--json").json["model_id"]
    assert remote("aliases", "set", "kept", model).code == 0
    running = live.submit(estimator="RandomForestClassifier", param_grid={"max_depth": [2, 3]})

    saved = tmp_path / "saved.db"
    assert call("backup", saved, db=live.settings["db"]).code == 0

    assert "exists" in call("backup", saved, db=live.settings["db"]).error(1)
    process = start("serve", "--db", saved, "--port", "0", "--workers", "1", db=tmp_path / "other")
    try:
        url = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))
        restored = partial(call, url=url)
        assert restored("predict", "kept", "iris").text == remote("predict", "kept", "iris").text
        resumed = restored("jobs", "wait", running["id"], "--json").json
        assert resumed["best_score"] == live.finish(running["id"])["best_score"]
    finally:
        process.terminate()
    assert finish(process).code == 0


def test_copy_db_copies_into_an_empty_database_only(live, tmp_path):
    model, target = live.tune()["model_id"], f"sqlite:///{tmp_path}/copy.db"
    assert call("copy-db", target, "--json", db=live.settings["db"]).json["rows"]
    expected = call("predict", model, "iris", url=live.url, api_key="first").text
    assert call("predict", model, "iris", "--db", target).text == expected
    assert "not empty" in call("copy-db", target, db=live.settings["db"]).error(1)


def test_a_database_goes_to_postgres_and_comes_back(live, tmp_path, postgres_url):
    model, saved = live.tune()["model_id"], tmp_path / "saved.db"
    assert "not in this release's format" in call("backup", saved, db=postgres_url).error(1)

    assert call("copy-db", postgres_url, db=live.settings["db"]).code == 0
    assert call("backup", saved, db=postgres_url).code == 0

    expected = call("predict", model, "iris", url=live.url, api_key="first").text
    for db in (postgres_url, saved):
        assert call("predict", model, "iris", db=db).text == expected


def test_a_backup_leaves_a_database_of_another_format_as_it_is(tmp_path):
    with closing(sqlite3.connect(source := tmp_path / "old.db")) as connection:
        connection.executescript(
            "CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES ('x')"
        )
    before = source.read_bytes()

    saved = tmp_path / "saved.db"
    assert run("backup", saved, "--db", source).code == 0

    assert source.read_bytes() == before
    with closing(sqlite3.connect(saved)) as connection:
        assert connection.execute("SELECT * FROM alembic_version").fetchall() == [("x",)]
    assert "not in this release's format" in call("copy-db", tmp_path / "new", db=source).error(1)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("command", ["backup", "copy-db", "keys revoke"])
@pytest.mark.parametrize("scheme", ["", "sqlite:///"])
def test_a_mistyped_database_is_not_created(tmp_path, command, scheme):
    ran = call(*command.split(), tmp_path / "out.db", db=f"{scheme}{tmp_path}/typo/foldwise.db")
    assert "There is no database" in ran.error(3)
    assert not list(tmp_path.iterdir())

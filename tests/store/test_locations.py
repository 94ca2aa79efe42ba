from contextlib import closing

import pytest
from sqlalchemy import make_url

from foldwise.cli.database import missing_file
from foldwise.errors import FoldwiseError, Invalid
from foldwise.store import revision
from foldwise.store.migrate import open_database


@pytest.mark.parametrize(
    "form",
    [
        "host={host} port={port} user={user} dbname={name} password='top secret'",
        " dbname = {name}  user={user} hostaddr={host} port={port} sslmode=disable",
        "application_name=a://b host={host},{host} port={port},{port} user={user} dbname={name}",
        "postgres://{user}:secret@{host}:{port},{host}:{port}/{name}",
        "postgresql:///{name}?host={host}&port={port}&user={user}",
    ],
)
def test_each_form_that_psycopg_takes_opens_postgresql(postgres_url, form, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = make_url(postgres_url)
    if url.password:
        pytest.skip("These forms are written for a server that asks for no password.")
    location = form.format(
        host=url.host, port=url.port or 5432, user=url.username, name=url.database
    )
    assert missing_file(location) is None
    with closing(open_database(location)) as db:
        assert not db.is_sqlite
        assert revision.current(db) == 0
        assert "secret" not in str(db)
    assert not any(tmp_path.iterdir())


def test_a_sockets_folder_may_be_the_host(tmp_path):
    with pytest.raises(FoldwiseError, match=f"{tmp_path}/.s.PGSQL"):
        open_database(f"postgresql://{str(tmp_path).replace('/', '%2F')}/name")


@pytest.mark.parametrize(
    "location", ["hots=db password=secret", "password=top secret", "password=secret port=x"]
)
def test_a_mistyped_one_makes_no_file_and_is_not_repeated(location, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Invalid, match="host=HOST") as caught:
        open_database(location)
    assert "secret" not in str(caught.value)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["run=3.db", "./host=a b=c"])
def test_a_files_name_may_hold_an_equals_sign(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    open_database(name).close()
    assert (tmp_path / name).exists()

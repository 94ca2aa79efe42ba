"""Empty databases for tests: a SQLite file, or a new database on a PostgreSQL server.

FOLDWISE_TEST_POSTGRES is the URL of a user that may create databases.
"""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from secrets import token_hex

import psutil
import pytest
from sqlalchemy import make_url

from foldwise.store.migrate import open_database

VARIABLE = "FOLDWISE_TEST_POSTGRES"


def absent(reason):
    """Skip on a machine without PostgreSQL, but never in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def administer(statement):
    """Run one statement as the user of the variable, outside any transaction."""
    import psycopg

    with psycopg.connect(os.environ[VARIABLE], autocommit=True) as connection:
        connection.execute(statement)


@contextmanager
def new_postgres_database(options=""):
    """The URL of an empty database, which is dropped afterwards."""
    if not os.environ.get(VARIABLE):
        absent(f"{VARIABLE} names no PostgreSQL server.")
    name = f"foldwise_{token_hex(8)}"
    administer(f"CREATE DATABASE {name} {options}")
    try:
        yield make_url(os.environ[VARIABLE]).set(database=name).render_as_string(False)
    finally:
        administer(f"DROP DATABASE {name} WITH (FORCE)")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class PrivatePostgres:
    """A server of the test's own, which it may stop and start."""

    def __init__(self):
        found = [*Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), shutil.which("pg_ctl")]
        if not os.environ.get(VARIABLE) or not found[0]:
            absent(f"This needs {VARIABLE}, and PostgreSQL's pg_ctl.")
        self._command = found[0]
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self._port = free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self._port}/postgres"

    def __enter__(self):
        self._folder = tempfile.mkdtemp()
        if self._user:
            shutil.chown(self._folder, self._user)
        self._control("init", "-o", "--username=postgres --auth=trust --encoding=UTF8 --no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self._control("stop", "--mode=immediate", check=False)
        shutil.rmtree(self._folder)

    def start(self):
        self._control("start", "--log=log", "-o", f"-h 127.0.0.1 -p {self._port} -k ''")

    def crash(self):
        """Stop with no checkpoint, so that the next start must recover."""
        self._control("stop", "--mode=immediate")

    @contextmanager
    def frozen(self):
        """Its connections stay open, and nothing answers on them."""
        pid = Path(self._folder, "data/postmaster.pid").read_text().split()[0]
        first = psutil.Process(int(pid))
        first.suspend()
        family = [first, *first.children()]
        try:
            _each(family, psutil.Process.suspend)
            yield
        finally:
            _each(family, psutil.Process.resume)

    def _control(self, *words, check=True):
        command = [self._command, "--silent", "--pgdata=data", *words]
        subprocess.run(command, cwd=self._folder, user=self._user, check=check)


def _each(processes, act):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            act(process)


@pytest.fixture
def postgres_url():
    with new_postgres_database() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """What `--db` would be given, for each kind of database in turn."""
    if request.param == "sqlite":
        return str(tmp_path / "foldwise.db")
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def db(location):
    with closing(open_database(location)) as database:
        yield database

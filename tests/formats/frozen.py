"""Frozen databases: writing one, opening one, and repeating the jobs in it."""

import gzip
import runpy
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import joblib
import pytest
from sqlalchemy import MetaData, insert, select

from foldwise.store.database import Database
from foldwise.store.migrate import format_of, upgrade
from tests.server import ok

HERE = Path(__file__).parent


def freeze(database, destination):
    """Write a packed copy of a SQLite file."""
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("VACUUM INTO ?", (copy := f"{database}.frozen",))
    destination.write_bytes(gzip.compress(Path(copy).read_bytes(), mtime=0))


def contents(db):
    """Each table's rows, in whatever format the database has."""
    tables = MetaData()
    tables.reflect(db.engine)
    with db.read() as session:
        return {t: session.execute(select(t)).mappings().all() for t in tables.sorted_tables}


def by_name(db):
    return {table.name: rows for table, rows in contents(db).items()}


def restore(name, location, folder):
    """Put a frozen database, still in its own format, where `--db` would find it."""
    is_file = "://" not in str(location)
    path = Path(location) if is_file else folder / "frozen.db"
    path.write_bytes(gzip.decompress((HERE / f"{name}.db.gz").read_bytes()))
    if is_file:
        return
    with closing(Database(str(path))) as frozen, closing(Database(location)) as db:
        with frozen.read() as session:
            upgrade(db, format_of(frozen, session.connection()))
        rows, empty = by_name(frozen), [table for table, has in contents(db).items() if not has]
        with db.write() as session:
            for table in empty:
                for row in rows[table.name]:
                    session.execute(insert(table), dict(row))


def assert_repeats(server, job):
    """A stored job's winner refits to the same model, and its script gets its numbers."""

    def answers(model_id):
        asked = {"dataset": job["spec"]["dataset"]}
        return ok(server.http.post(f"/models/{model_id}/predict", json=asked))["predictions"]

    scores = pytest.approx(job["holdout_scores"] | {"best": job["best_score"]}, abs=1e-6)
    winner = {"candidate": job["best_index"]}
    again = server.finish(ok(server.http.post(f"/jobs/{job['id']}/models", json=winner), 202)["id"])
    assert again["holdout_scores"] | {"best": again["best_score"]} == scores
    assert answers(again["model_id"]) == pytest.approx(answers(job["model_id"]))

    argv = [server.folder / "job.py"]
    argv[0].write_bytes(server.http.get(f"/jobs/{job['id']}/script").content)
    for dataset in filter(None, [job["spec"]["dataset"], job["spec"]["holdout"].get("dataset")]):
        argv.append(server.folder / f"{dataset}.parquet")
        argv[-1].write_bytes(server.http.get(f"/datasets/{dataset}/download").content)
    with patch.object(sys, "argv", list(map(str, argv))), joblib.parallel_config("sequential"):
        got = runpy.run_path(sys.argv[0])
    assert got["holdout_scores"] | {"best": got["best_score"]} == scores

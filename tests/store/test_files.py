import random

import pytest

from foldwise.store import files
from foldwise.store.files import CHUNK_BYTES
from tests.store.records import contents


def put(db, data, owner="owner", name="name"):
    with db.write() as session:
        files.put(session, owner, name, data)


def get(db, owner="owner", name="name"):
    with db.read() as session:
        return files.get(session, owner, name)


@pytest.mark.parametrize(
    ("size", "chunks"), [(0, 1), (CHUNK_BYTES, 1), (CHUNK_BYTES + 1, 2), (2 * CHUNK_BYTES + 7, 3)]
)
def test_a_file_comes_back_whole(db, size, chunks):
    data = random.Random(size).randbytes(size)
    put(db, data)
    assert get(db) == data
    assert len(contents(db)["chunks"]) == chunks


def test_a_shorter_file_replaces_every_chunk(db):
    put(db, bytes(CHUNK_BYTES + 1))
    put(db, b"short")
    assert get(db) == b"short"


def test_removing_an_owners_files_leaves_the_others(db):
    for owner, name in ["a1", "a2", "b1"]:
        put(db, b"data", owner, name)
    with db.write() as session:
        files.remove_all(session, "a")
    assert [get(db, *file) for file in ["a1", "a2", "b1"]] == [None, None, b"data"]

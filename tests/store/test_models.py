"""Models, and what else servers keep in memory: aliases and keys."""

import pytest

from foldwise.errors import Conflict, NotFound
from foldwise.store import aliases, keys, models, revision
from tests.store.records import claimed, contents, succeed, together


def test_racing_switches_of_an_alias_are_all_in_its_history(db):
    ids = [succeed(db, claimed(db)).id for _ in range(6)]
    together(6, lambda number: aliases.put(db, "production", ids[number]))
    history = [change.model_id for change in aliases.get(db, "production").history]
    assert sorted(history) == sorted(ids)
    assert models.get(db, "production").id == history[0]


def test_a_model_stays_while_an_alias_names_it(db):
    model = succeed(db, claimed(db))
    aliases.put(db, "production", model.id)
    with pytest.raises(Conflict, match="production"):
        models.delete(db, model.id)
    aliases.delete(db, "production")
    models.delete(db, model.id)
    assert not any(contents(db)[table] for table in ("alias_changes", "models", "chunks"))


def test_a_key_is_kept_only_as_a_hash(db):
    key, secret = keys.create(db, "deploy", "predict")
    assert keys.by_digest(db) == {keys.digest(secret.encode()): key}
    assert secret not in repr(contents(db))
    keys.revoke(db, key.id)
    assert keys.by_digest(db) == {}
    with pytest.raises(NotFound):
        keys.revoke(db, key.id)


def test_each_change_that_other_servers_must_see_moves_the_revision(db):
    model = succeed(db, claimed(db))
    seen = [revision.current(db)]
    for change in (
        lambda: keys.create(db, "deploy", "admin"),
        lambda: keys.revoke(db, next(iter(keys.by_digest(db).values())).id),
        lambda: aliases.put(db, "production", model.id),
        lambda: aliases.delete(db, "production"),
        lambda: models.delete(db, model.id),
    ):
        change()
        seen.append(revision.current(db))
    assert len(set(seen)) == len(seen)

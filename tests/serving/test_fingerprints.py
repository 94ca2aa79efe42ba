import numpy as np
import pandas as pd

from foldwise.serving.fingerprints import TrainingRows, fingerprints, to_bytes
from tests.serving.fitting import table_of, tickets


def counted(trained, shown):
    rows = TrainingRows(to_bytes(fingerprints(trained, trained.iloc[:, -1].to_numpy())))
    rows.show(shown, shown.iloc[:, -1].to_numpy())
    return rows


def test_training_rows_are_counted_whatever_the_dtype_of_their_numbers():
    frame = table_of(tickets(100)).frame
    rows = counted(frame[:60], frame[50:].astype({"visits": float, "member": "boolean"}))
    assert (rows.matched, rows.shown, rows.beyond_chance) == (10, 50, True)
    assert not counted(frame[:60], frame[60:]).beyond_chance


def test_new_rows_that_match_by_chance_are_not_taken_for_training_rows():
    coins = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (900, 9)))
    rows = counted(coins[:600], coins[600:])
    assert rows.matched > 100
    assert not rows.beyond_chance
    assert counted(coins[:600], coins[:300]).beyond_chance


def test_one_match_with_a_small_training_set_may_be_chance():
    numbers = pd.DataFrame({"n": range(700)})
    assert not counted(numbers[:120], numbers[119:]).beyond_chance


def test_the_hash_stays_as_stored_models_have_it():
    X = pd.DataFrame({"n": [1.5], "c": ["a"], "d": pd.to_datetime(["2024-01-31"])})
    assert fingerprints(X, np.array(["yes"], object)).tolist() == [12444074617494646064]

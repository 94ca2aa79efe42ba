"""Random searches give stock `GridSearchCV`'s scores and ranks. SEARCH_SEEDS=200 runs more."""

import os

import pytest

from tests.engine.draws import FAMILIES, Draw
from tests.oracle import assert_like_stock

SEEDS = int(os.environ.get("SEARCH_SEEDS", 3))


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("family", FAMILIES)
def test_a_random_search_equals_stock(family, seed):
    draw = Draw(family, seed)
    assert_like_stock(draw.work, draw.candidates, draw.splits, threads=draw.threads)

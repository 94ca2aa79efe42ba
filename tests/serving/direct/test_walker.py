import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from foldwise.serving.direct import derive
from foldwise.serving.outputs import PREDICTIONS

WALK = """
import numpy as np
from foldwise.serving.direct.walker import NODE, _walk, add_leaves
nodes = np.array([(0.5, 1, 1), (np.inf, 1, 0), (np.inf, 2, 0)], NODE)
sums = np.zeros((3, 1))
X = np.array([[0.5], [0.6], [np.nan]])
add_leaves(X, nodes, np.zeros(0, "u4"), 1, np.array([[0.0], [1], [2]]), sums)
print(sums.ravel().tolist(), _walk.stats.cache_path)
"""


def test_it_works_with_nowhere_to_keep_its_cache(tmp_path):
    (tmp_path / "file").touch()
    nowhere = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache"),
    }
    printed = subprocess.check_output([sys.executable, "-c", WALK], env=os.environ | nowhere)
    assert printed.decode().strip() == "[1.0, 2.0, 2.0] None"


def test_large_batches_that_compete_for_threads_get_the_forests_own_bits():
    X = np.random.default_rng(0).normal(size=(3001, 3))
    forest = RandomForestRegressor(50, random_state=0).fit(X[:200], X[:200].sum(axis=1))
    direct, batches = derive(forest), [X[start:] for start in range(0, 3000, 250)]
    with ThreadPoolExecutor(4) as threads:
        answers = threads.map(lambda batch: direct(batch, PREDICTIONS)["predictions"], batches)
        for batch, got in zip(batches, answers, strict=True):
            np.testing.assert_array_equal(got, forest.predict(batch))

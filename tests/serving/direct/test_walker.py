import os
import subprocess
import sys

WALK = """
import numpy as np
from service.serving.direct.walker import NODE, add_leaves
nodes = np.array([(0.5, 1, 1), (np.inf, 1, 0), (np.inf, 2, 0)], NODE)
sums = np.zeros((3, 1))
add_leaves(np.array([[0.5], [0.6], [np.nan]]), nodes, 1, np.array([[0.0], [1], [2]]), sums)
print(sums.ravel().tolist(), add_leaves.stats.cache_path)
"""


def test_it_works_with_nowhere_to_keep_its_cache(tmp_path):
    (tmp_path / "file").touch()
    nowhere = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache"),
    }
    printed = subprocess.check_output([sys.executable, "-c", WALK], env=os.environ | nowhere)
    assert printed.decode().strip() == "[1.0, 2.0, 2.0] None"

"""What each compiled kernel earns, in processor time for one split of an everyday grid.

python -m benchmarks.kernels FOLDER

FOLDER holds the public tables that search_everyday.py lists. Both sides use the sweep, on one
thread, so the ratio is the kernel's alone. Each time is the least of three.
Exits with 1 if a score differs.
"""

import argparse
import math
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.search_everyday import EVERYDAY
from foldwise.engine.kernels.loading import KERNELS
from foldwise.jobs.compiling import compile_all
from foldwise.problem.definition import Problem
from foldwise.problem.prepare import prepare
from foldwise.schemas.datasets import ReadOptions
from foldwise.schemas.spec import JobSpec
from foldwise.settings import Settings
from foldwise.tables.read import read_table
from tests.oracle import scores_of, shared_cells

TARGET = 2.0
REPEATS = 3
GRIDS = {
    "counting": ["white-wine-forest", "adult-tree"],
    "regression_trees": ["energy-forest", "wine-regression-forest"],
    "gradient_boosting": ["phoneme-boosting", "wine-boosting"],
    "histogram_boosting": ["churn-histogram-boosting"],
    "lightgbm_trees": ["churn-lightgbm"],
    "neighbours": ["wine-neighbours"],
    "network": ["energy-mlp"],
    "saga": ["churn-saga"],
    "svm": ["phoneme-svc"],
    "xgboost_trees": ["bikes-xgboost"],
}


def first_split(problem: Problem) -> tuple[float, np.ndarray]:
    """Processor seconds, and the scores."""
    candidates = [problem.space.build(params) for params in problem.space.candidates()]
    shared_cells(problem.search_data, candidates[:1], problem.splits[1:2])  # a warm-up on another
    started = time.process_time()
    cells = shared_cells(problem.search_data, candidates, problem.splits[:1])
    return time.process_time() - started, scores_of(cells)


def compare(kernel: str, grid: str, folder: Path) -> bool:
    """Print both times. Returns whether the scores agree."""
    [workload] = [each for each in EVERYDAY if each.name == grid]
    table = read_table(folder / workload.data.file, ReadOptions(), Settings())
    problem = prepare(JobSpec(**workload.spec("table")), table, Settings())
    compiled = plain = math.inf
    for _ in range(REPEATS):
        seconds, found = first_split(problem)
        compiled = min(compiled, seconds)
        KERNELS[kernel].for_work = lambda _: None
        seconds, expected = first_split(problem)
        plain = min(plain, seconds)
        del KERNELS[kernel].for_work
    verdict = "met" if plain / compiled >= TARGET else "MISSED"
    print(f"{kernel:20}{grid:26}{compiled:9.2f}{plain:9.2f}{plain / compiled:7.1f}x  {verdict}")
    return np.allclose(found, expected, rtol=0, atol=1e-9)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore")
    compile_all()
    print(f"{'Seconds':46}{'with':>9}{'without':>9}{'ratio':>8}  {TARGET:g}x")
    with threadpool_limits(1):
        agree = [compare(kernel, grid, folder) for kernel in KERNELS for grid in GRIDS[kernel]]
    return 0 if all(agree) else 1


if __name__ == "__main__":
    sys.exit(main())

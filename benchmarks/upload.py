"""Uploading a 100 MB CSV, beside a bare script that does the least that storing it takes, and the
memory that each format adds.

python -m benchmarks.upload [--quick] [--part csv|formats]
"""

import argparse
import sqlite3
import statistics
import tempfile
import threading
import time
import zipfile
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx2
import numpy as np
import pandas as pd
import psutil

from foldwise.settings import MB
from tests.server import Server, ok

ROWS = 1_130_000
COLUMNS = 12
NARROW_ROWS = 3_900_000


@dataclass
class Upload:
    seconds: float
    added_bytes: int
    health_seconds: list[float]


def write_table(path, rows, columns):
    """Of every twelve columns: an id, a date, two categories, two counts and six measurements."""
    rng = np.random.default_rng(0)
    days = pd.date_range("2015-01-01", periods=3000).strftime("%Y-%m-%d").to_numpy()
    makers = [
        lambda: np.arange(rows),
        lambda: rng.choice(days, rows),
        lambda: rng.choice(["north", "south", "east", "west"], rows),
        lambda: rng.choice([f"item-{number}" for number in range(500)], rows),
        *[lambda: rng.integers(0, 1000, rows)] * 2,
        lambda: np.where(rng.random(rows) < 0.05, np.nan, rng.normal(50, 10, rows).round(3)),
        *[lambda: rng.normal(size=rows).round(5)] * 5,
    ]
    frame = pd.DataFrame({f"c{at}": makers[at % len(makers)]() for at in range(columns)})
    frame.to_csv(path, index=False)
    return path


def bare_script(path):
    """Read with pandas, count distinct and missing values, and store Parquet in SQLite."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        start = time.perf_counter()
        frame = pd.read_csv(path)
        counts = pd.DataFrame({"distinct": frame.nunique(), "missing": frame.isna().sum()})
        with closing(sqlite3.connect(Path(folder) / "bare.db")) as db, db:
            db.execute("create table dataset (counts text, data blob)")
            db.execute("insert into dataset values (?, ?)", (counts.to_json(), frame.to_parquet()))
        return time.perf_counter() - start


@contextmanager
def sampled(measure, pause):
    """Collects what `measure` returns, again and again, while the block runs."""
    samples, done = [], threading.Event()

    def run():
        samples.append(measure())
        while not done.wait(pause):
            samples.append(measure())

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def health_seconds(client):
    start = time.perf_counter()
    ok(client.get("/health"))
    return time.perf_counter() - start


def upload(path, shape):
    """On a new server each time, so that memory kept from an earlier upload hides nothing."""
    with (
        tempfile.TemporaryDirectory(dir=path.parent) as folder,
        Server(folder, workers=1) as server,
        httpx2.Client(base_url=server.url, timeout=60, trust_env=False) as client,
        path.open("rb") as file,
    ):
        # A finished job shows that the workers have started, and no longer compete for cores.
        server.tune()
        server.upload("a,b\n1,x\n")
        process = psutil.Process(server.pid)
        before = process.memory_info().rss
        with (
            sampled(lambda: process.memory_info().rss, 0.005) as memory,
            sampled(partial(health_seconds, client), 0.02) as health,
        ):
            start = time.perf_counter()
            dataset = server.upload(iter(partial(file.read, MB), b""))
            seconds = time.perf_counter() - start
    assert (dataset["rows"], len(dataset["columns"])) == shape
    return Upload(seconds, max(memory) - before, health)


def measure(folder, shape, repeats):
    path = write_table(folder / "table.csv", *shape)
    size = path.stat().st_size
    bare = statistics.median(bare_script(path) for _ in range(repeats))
    uploads = [upload(path, shape) for _ in range(repeats)]
    seconds = statistics.median(one.seconds for one in uploads)
    added = max(one.added_bytes for one in uploads)
    health = [1000 * wait for one in uploads for wait in one.health_seconds]
    print(
        f"| {shape[0]:,} x {shape[1]:,} | {size / MB:.1f} | {bare:.2f} | {seconds:.2f} "
        f"| {seconds / bare:.2f}x | {added / MB:.0f} MB, {added / size:.1f}x "
        f"| {statistics.median(health):.0f}, {max(health):.0f} |",
        flush=True,
    )
    return seconds


def narrow_files(folder, rows):
    """Two columns, in which the cost of each row weighs most. Each file is 30 MB or so unpacked."""
    rng = np.random.default_rng(0)
    digits = pd.DataFrame({"x": rng.integers(0, 10, 2 * rows), "y": rng.integers(0, 2, 2 * rows)})
    mixed = pd.DataFrame({"x": rng.random(rows).round(3), "y": rng.choice(["a", "b"], rows)})
    writers = {
        "digits.csv": (digits, partial(pd.DataFrame.to_csv, index=False)),
        "mixed.csv": (mixed, partial(pd.DataFrame.to_csv, index=False)),
        "mixed.zip": (mixed, partial(pd.DataFrame.to_csv, index=False)),
        "mixed.json": (mixed[: rows * 2 // 5], partial(pd.DataFrame.to_json, orient="records")),
        "mixed.jsonl": (
            mixed[: rows * 2 // 5],
            partial(pd.DataFrame.to_json, orient="records", lines=True),
        ),
        "mixed.parquet": (mixed[: rows // 2], pd.DataFrame.to_parquet),
        "mixed.xlsx": (mixed[: rows // 12], partial(pd.DataFrame.to_excel, index=False)),
    }
    for name, (frame, write) in writers.items():
        write(frame, folder / name)
        yield folder / name, frame.shape


def unpacked_bytes(path, shape):
    if path.suffix in (".zip", ".xlsx"):
        with zipfile.ZipFile(path) as archive:
            return sum(part.file_size for part in archive.infolist())
    return 8 * shape[0] * shape[1] if path.suffix == ".parquet" else path.stat().st_size


def formats(rows):
    print(
        "| File | Rows | MB | Unpacked, MB | Upload, s | Peak added memory |\n" + "|---" * 6 + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        for path, shape in narrow_files(Path(folder), rows):
            one, size = upload(path, shape), unpacked_bytes(path, shape)
            print(
                f"| {path.name} | {shape[0]:,} | {path.stat().st_size / MB:.1f} | {size / MB:.1f} "
                f"| {one.seconds:.2f} "
                f"| {one.added_bytes / MB:.0f} MB, {one.added_bytes / size:.1f}x |",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny files, to see that it runs")
    parser.add_argument("--part", choices=["csv", "formats"], help="run just this part")
    args = parser.parse_args()
    if args.part != "formats":
        against_bare_script(*((ROWS // 200, 1) if args.quick else (ROWS, 3)))
    if args.part != "csv":
        formats(NARROW_ROWS // 1000 if args.quick else NARROW_ROWS)


def against_bare_script(rows, repeats):
    print(
        "| Rows x columns | MB | Bare script, s | Upload, s | Ratio | Peak added memory "
        "| `/health` median, worst, ms |\n|---|---|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as folder:
        run = partial(measure, Path(folder), repeats=repeats)
        long, short = run((rows, COLUMNS)), run((rows // 10, COLUMNS))
        wide, narrow = run((rows // 100, COLUMNS * 100)), run((rows // 100, COLUMNS * 10))
    print(f"\nTen times the rows: {long / short:.1f}x the time.")
    print(f"Ten times the columns: {wide / narrow:.1f}x the time.")


if __name__ == "__main__":
    main()

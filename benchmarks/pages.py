"""How long each step of the pages takes in Chromium, from the action to its content on show.

python -m benchmarks.pages [--quick]

The long list of jobs is one real job, copied in the database.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing

from foldwise.schemas.jobs import Job
from foldwise.store import jobs
from foldwise.store.database import Database
from foldwise.store.tables import new_id
from tests.server import Server
from tests.web.browser import CHROMIUM, NO_CHROMIUM, Tab, chromium
from tests.web.tables import fruit

# Playwright's own waits poll ever more slowly, which would be most of what is measured.
UNTIL_SHOWN = """([selector, text]) => new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error(`Never shown: ${selector} ${text}`)), 300000);
    const look = () => {
        const found = [...document.querySelectorAll(selector)];
        const ready = (each) => each.textContent.includes(text) && (each.complete ?? true);
        requestAnimationFrame(found.some(ready) ? () => resolve() : look);
    };
    look();
})"""


class Steps:
    """Times steps in one tab, and adds them to `seconds` by name."""

    def __init__(self, tab, seconds):
        self.tab, self.seconds = tab, seconds

    def time(self, name, act, selector, text=""):
        started = time.perf_counter()
        act()
        self.tab.page.evaluate(UNTIL_SHOWN, [selector, text])
        self.seconds[name].append(time.perf_counter() - started)

    def click(self, name, control, selector, text=""):
        self.time(name, lambda: control.dispatch_event("click"), selector, text)

    def go(self, name, path, selector, text=""):
        self.time(
            name,
            lambda: self.tab.page.evaluate("to => { location.hash = to }", path),
            selector,
            text,
        )


def first_model(steps, rows):
    tab, csv = steps.tab, fruit(rows).to_csv(index=False)
    steps.time("First load, nothing cached", lambda: tab.page.goto(tab.server.url), ".samples")
    steps.time("Upload and see the columns", lambda: tab.choose_file("fruit.csv", csv), ".tabs")
    steps.click("Open the form, checked", tab.link("Tune a model"), ".plan", "Up to")
    tab.field("Estimator").select_option("LogisticRegression")
    steps.time(
        "Edit the grid, checked", lambda: tab.field("C").fill("0.1, 1, 10"), ".plan", "15 cells"
    )
    steps.click("Tune and see the result", tab.button("Start tuning"), ".verdict")
    steps.time("Then its first plot", lambda: None, "figure img")
    steps.click("Open the model", tab.link("Use the model"), "h2", "Try a prediction")
    steps.click("Predict", tab.button("Predict"), ".answer .figure")
    steps.time("Score the file", lambda: tab.choose_file("fruit.csv", csv), ".confusion")


def large_result(steps, job_id, candidates):
    tab, name = steps.tab, f"{candidates:,} candidates"
    steps.go(f"{name}: open the result", f"/jobs/{job_id}", ".pager", f"of {candidates:,}")
    steps.time(f"{name}: then its first plot", lambda: None, "figure img")
    steps.click(f"{name}: next page", tab.button("Next"), ".pager", "11–20")
    steps.click(f"{name}: first sort", tab.button("alpha"), "[aria-sort=ascending]")
    steps.click(f"{name}: another sort", tab.button("alpha"), "[aria-sort=descending]")


def long_list(steps, copies):
    tab, name = steps.tab, f"{copies:,} jobs"
    steps.go(f"{name}: open the list", "/jobs", "table[aria-label=Jobs]")
    steps.click(f"{name}: next page", tab.button("Next"), ".pager", "21–40")
    steps.click(f"{name}: first sort", tab.button("Hold-out"), "[aria-sort]")
    steps.go(f"{name}: compare", "/datasets/iris/jobs", ".bars")


def copy_job(server, copies):
    job = Job.model_validate(server.tune())
    with closing(Database(str(server.settings["db"]))) as db:
        for _ in range(copies):
            jobs.add(db, job.model_copy(update={"id": new_id("job")}), None, "", copies)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it works")
    quick = parser.parse_args().quick
    rows, candidates, copies, runs = (100, 30, 50, 1) if quick else (10_000, 10_000, 10_000, 5)
    if not CHROMIUM:
        sys.exit(NO_CHROMIUM)
    seconds = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server, chromium() as browser:
        grid = {"alpha": {"logspace": [-3, 3, candidates]}}
        copy_job(server, copies)
        for run in range(runs):
            # Another table and seed each time, or the server would reuse scores and plots.
            large = server.tune(dataset="diabetes", estimator="Ridge", param_grid=grid, seed=run)
            steps = Steps(Tab(browser, server), seconds)
            first_model(steps, rows + run)
            large_result(steps, large["id"], candidates)
            long_list(steps, copies)
            steps.tab.context.close()
            if steps.tab.faults:
                sys.exit("\n".join(steps.tab.faults))
    print(f"A file of {rows:,} rows. Runs: {runs}.\n")
    print("| Step | Median, ms | Slowest, ms |\n|---|---|---|")
    for name, taken in seconds.items():
        print(f"| {name} | {1000 * statistics.median(taken):,.0f} | {1000 * max(taken):,.0f} |")


if __name__ == "__main__":
    main()

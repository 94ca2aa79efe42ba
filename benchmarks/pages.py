"""How long each step of the pages takes in Chromium, on usual and tenfold inputs.

python -m benchmarks.pages [--quick] [--runs N]

A step lasts from the action until its content is on show. The sizes are those of `features`. The
long list of jobs is one real job, copied in the database.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections import defaultdict

from benchmarks.features import AUTO_SECONDS, LOGISTIC, QUICK, SIZES, cell, copy_job, customers
from tests.server import Server, ok
from tests.web.browser import CHROMIUM, NO_CHROMIUM, Tab, chromium

# Playwright's own waits poll ever more slowly, which would be most of what is measured.
UNTIL_SHOWN = """([selector, text]) => new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error(`Never shown: ${selector} ${text}`)), 120000);
    const look = () => {
        const found = [...document.querySelectorAll(selector)];
        const ready = (each) => each.textContent.includes(text) && (each.complete ?? true);
        requestAnimationFrame(found.some(ready) ? () => resolve() : look);
    };
    look();
})"""


class Steps:
    """Times steps in one tab, prints them, and adds their milliseconds to `taken` by name."""

    def __init__(self, tab, taken):
        self.tab, self.taken = tab, taken

    def time(self, name, act, selector, text=""):
        started = time.perf_counter()
        act()
        self.tab.page.evaluate(UNTIL_SHOWN, [selector, text])
        self.taken[name].append(round(1000 * (time.perf_counter() - started)))
        print(f"{name:50}{self.taken[name][-1]:8,}", flush=True)

    def click(self, name, control, selector, text=""):
        self.time(name, lambda: control.dispatch_event("click"), selector, text)

    def go(self, name, path, selector, text=""):
        self.time(
            name,
            lambda: self.tab.page.evaluate("to => { location.hash = to }", path),
            selector,
            text,
        )

    def choose(self, name, file, selector):
        chooser = self.tab.page.locator("input[type=file]")
        self.time(name, lambda: chooser.set_input_files(file), selector)


def first_job(steps, file):
    """From the file to a result. Returns the dataset's id."""
    tab = steps.tab
    steps.time("First load, nothing cached", lambda: tab.page.goto(tab.server.url), ".samples")
    steps.choose("Upload and see the columns", file, ".tabs")
    tab.field("Type of plan").select_option("category")
    steps.click("Change a type, and read the file again", tab.button("Apply"), "dd", "plan:")
    dataset = tab.shown_id
    steps.click("Open the form, checked", tab.link("Tune a model"), ".plan", "Up to")
    tab.field("Estimator").select_option("LogisticRegression")
    tab.field("Splits").fill("3")
    steps.time(
        "Edit the grid, checked", lambda: tab.field("C").fill("0.1, 1, 10"), ".plan", "9 cells"
    )
    steps.click("Tune and see the result", tab.button("Start tuning"), ".verdict")
    steps.time("Then its first plot", lambda: None, "figure img")
    tab.field("Cost of a false positive").fill("1")
    tab.field("Cost of a false negative").fill("4")
    steps.click("Find the threshold", tab.button("Find the threshold"), ".answer table")
    button = tab.button("Make a model at this threshold")
    steps.click("Make a model at it", button, ".ledger", "Threshold")
    return dataset


def its_model(steps, file):
    tab = steps.tab
    steps.click("Open the model", tab.link("Use the model"), "h2", "Try a prediction")
    steps.click("Predict", tab.button("Predict"), ".answer .figure")
    tab.field("Explain").check()
    steps.click("Predict and explain", tab.button("Predict"), ".explanation")
    steps.choose("Score the file", file, ".confusion")
    tab.field("Columns to keep").fill("id")
    steps.time("Download predictions with ids", lambda: tab.download("Download predictions"), "h1")
    steps.click("Drift of a dataset", tab.button("Check for drift"), ".answer [aria-label=Drift]")
    steps.click("Compare two models", tab.button("Compare"), ".answer .hint", "minus the other")
    tab.field("Search the settings again").uncheck()
    steps.click("Retrain and see the result", tab.button("Retrain"), ".verdict")


def other_jobs(steps, dataset):
    tab, form = steps.tab, f"/datasets/{dataset}/tune"
    tab.open(form).field("C").fill("logspace(-5, 0, 9)")  # the form has kept the first job
    tab.unfold("More options")
    tab.field("Search").select_option("race")
    tab.sees("9 candidates")
    steps.click("Race 9 candidates", tab.button("Start tuning"), ".verdict")
    tab.open(form).field("Estimator").select_option("auto")
    tab.field("Time limit").first.fill(str(AUTO_SECONDS))
    tab.sees(f"Up to {AUTO_SECONDS}")
    steps.click(f"Automatic search of {AUTO_SECONDS} s", tab.button("Start tuning"), ".verdict")
    regressor = tab.server.tune(dataset=dataset, target="x0", estimator="Ridge", param_grid={})
    tab.open(f"/models/{regressor['model_id']}").field("Interval").select_option("0.9")
    steps.click("Predict with an interval", tab.button("Predict"), ".answer", "90% interval")


def aliases(steps, dataset):
    server = steps.tab.server
    for _ in range(2):
        model = server.tune(dataset=dataset, **LOGISTIC, param_grid={})["model_id"]
        ok(server.http.put("/aliases/live", json={"model_id": model}))
    steps.go("Open an alias, with its history", "/models/live", "table[aria-label=History]")


def many_candidates(steps, candidates, seed):
    tab, grid = steps.tab, {"alpha": {"logspace": [-3, 3, candidates]}}
    job = tab.server.tune(dataset="diabetes", estimator="Ridge", param_grid=grid, seed=seed)
    name = "Many candidates"
    steps.go(f"{name}: open the result", f"/jobs/{job['id']}", ".pager", f"of {candidates:,}")
    steps.time(f"{name}: then its first plot", lambda: None, "figure img")
    steps.click(f"{name}: next page", tab.button("Next"), ".pager", "11–20")
    steps.click(f"{name}: first sort", tab.button("alpha"), "[aria-sort=ascending]")
    steps.click(f"{name}: another sort", tab.button("alpha"), "[aria-sort=descending]")


def many_jobs(steps):
    tab, name = steps.tab, "Many jobs"
    steps.go(f"{name}: open the list", "/jobs", "table[aria-label=Jobs]")
    steps.click(f"{name}: next page", tab.button("Next"), ".pager", "21–")
    steps.click(f"{name}: first sort", tab.button("Hold-out"), "[aria-sort]")
    steps.go(f"{name}: compare", "/datasets/iris/jobs", ".bars")
    steps.go(f"{name}: find by tag", "/jobs?tag=team:risk", "details[open]", "Filter")


def measure(browser, rows, many, runs):
    """Each step's milliseconds in each run."""
    taken = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        copy_job(server, server.tune(tags={"team": "risk"})["id"], many)
        for run in range(runs):
            # Another table and seed each time, or the server would reuse scores and plots.
            customers(rows + run).to_csv(file := server.folder / "table.csv", index=False)
            steps = Steps(Tab(browser, server), taken)
            dataset = first_job(steps, file)
            its_model(steps, file)
            other_jobs(steps, dataset)
            aliases(steps, dataset)
            many_candidates(steps, many, run)
            many_jobs(steps)
            steps.tab.context.close()
            if steps.tab.faults:
                sys.exit("\n".join(steps.tab.faults))
    return taken


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it works")
    parser.add_argument("--runs", type=int, default=1, help="to take the median of")
    options = parser.parse_args()
    if not CHROMIUM:
        sys.exit(NO_CHROMIUM)
    sizes, medians = QUICK if options.quick else SIZES, defaultdict(list)
    with chromium() as browser:
        for size, (rows, many) in sizes.items():
            print(f"\n{size}: {rows:,} rows, {many:,} candidates or jobs; ms.")
            for name, taken in measure(browser, rows, many, options.runs).items():
                medians[name].append(statistics.median_high(taken))
    print(f"\n| Step | Milliseconds, {' / '.join(sizes)} |\n|---|---|")
    for name, by_size in medians.items():
        print(f"| {name} | {cell(by_size)} |")


if __name__ == "__main__":
    main()

"""From a file to a served model."""

import joblib
import pandas as pd
from playwright.sync_api import expect

from tests.server import ok
from tests.web.browser import NARROW
from tests.web.tables import fruit

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_file_becomes_a_served_model(tab, server):
    table = fruit()
    tab.open().choose_file("fruit.csv", table.to_csv(index=False, sep=";"))
    tab.sees("60 rows · 3 columns")
    tab.sees("Semicolon")
    expect(tab.field("Type of weight")).to_have_value("number")
    expect(tab.field("Type of colour")).to_have_value("category")
    expect(tab.column("Columns", 3)).to_have_text(["–", "3 (5.0%)", "–"])

    tab.link("Tune a model").click()
    expect(tab.field("Target")).to_have_value("ripe")
    tab.field("Estimator").select_option("LogisticRegression")
    tab.sees("6 candidates × 5 splits")
    job = server.finish(tab.start_job())
    expect(tab.page.locator(".headline .figure")).to_have_text(f"{job['holdout_score']:.4f}")
    expect(tab.page.locator(".bars .faint")).to_have_text(
        f"Baseline{job['holdout_baseline_score']:.4f}"
    )
    tab.sees_a_plot()
    assert len(pd.read_csv(tab.download("Download CSV"))) == 6
    assert len(pd.read_csv(tab.download("Download predictions"))) == 60

    tab.link("Use the model").click()
    for weight, answer in (("149", "yes"), ("51", "no")):
        tab.field("weight").fill(weight)
        tab.field("colour").select_option("red")
        tab.button("Predict").click()
        expect(tab.page.locator(".answer .figure")).to_have_text(answer)
    tab.field("Alias").fill("fruit")
    tab.button("Set").click()
    tab.sees("/models/fruit")
    assert ok(server.http.get("/aliases/fruit"))["model_id"] == job["model_id"]
    pipeline = joblib.load(tab.download("Download the model"))
    assert (pipeline.predict(table[["weight", "colour"]]) == table["ripe"]).mean() > 0.8
    assert "LogisticRegression" in tab.download("Download the script").read_text()


def test_the_keyboard_alone_gets_a_prediction(tab):
    keys, focused = tab.open().page.keyboard, tab.page.locator(":focus")

    def reach(control):
        control.wait_for()
        for _ in range(60):
            keys.press("Tab")
            if control.evaluate("element => element === document.activeElement"):
                assert (
                    control.evaluate("element => getComputedStyle(element).outlineStyle") != "none"
                )
                return
        raise AssertionError(f"Tab never reached {control}")

    keys.press("Tab")
    expect(focused).to_have_text("Skip to content")
    keys.press("Enter")
    reach(tab.page.get_by_role("link", name="Wine Name the cultivar"))
    keys.press("Enter")
    expect(focused).to_have_text("wine")
    reach(tab.link("Tune a model"))
    keys.press("Enter")
    reach(tab.field("Estimator"))
    keys.type("LogisticRegression")
    reach(tab.field("C"))
    keys.type("1, 2")
    keys.press("Enter")
    reach(tab.link("Use the model"))
    keys.press("Enter")
    reach(tab.button("Predict"))
    keys.press("Space")
    tab.sees("Predicted target")
    expect(focused).to_have_text("Predict")


def test_odd_names_stay_text_and_fit_a_narrow_screen(visit, server):
    target, long = f"{MARKUP}'$(echo)\"", "long" * 60
    table = fruit().assign(
        extra=lambda frame: frame["weight"] % 7, more=lambda frame: frame["weight"] % 3
    )
    table["ripe"] = table["ripe"].map({"yes": MARKUP, "no": f"</td>{long}"})
    table = table[["weight", "colour", "extra", "more", "ripe"]]
    table.columns = ["__proto__", "constructor", long, "是 a.b", target]
    tab = visit(server, viewport=NARROW)

    def holds(text):
        tab.sees(text)
        assert tab.page.locator("main img:not(figure img)").count() == 0
        assert tab.page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"]

    tab.open()
    holds("Or try a sample")
    tab.choose_file(f"{MARKUP}.csv", table.to_csv(index=False))
    expect(tab.column("Columns", 1)).to_have_text(list(table.columns))
    holds(f"{MARKUP}.csv")
    tab.link("Rows").click()
    expect(tab.column("Rows", 1).first).to_have_text(str(table.iloc[0, 0]))
    holds(MARKUP)
    tab.link("Tune a model").click()
    tab.field("Estimator").select_option("LogisticRegression")
    tab.unfold("Columns to learn from")
    tab.page.get_by_text("Show the command").click()
    holds("30 cells")
    assert server.finish(tab.start_job())["spec"]["target"] == target
    tab.page.locator("figure img").wait_for()
    holds(f"Predicts {target}")
    tab.link("Use the model").click()
    tab.field("__proto__").fill("149")
    tab.button("Predict").click()
    expect(tab.page.locator(".answer .figure")).to_have_text(MARKUP)
    tab.choose_file("again.csv", table.to_csv(index=False))
    expect(tab.column("Classes", 1)).to_have_text([f"</td>{long}", MARKUP])
    holds("Precision")
    assert tab.run_curl()["predictions"] == [MARKUP]
    for section in ("Jobs", "Models"):
        tab.page.get_by_role("navigation", name="Main").get_by_text(section).click()
        tab.table(section).wait_for()
        holds(target)

from playwright.sync_api import expect

from tests.web.tables import fruit


def test_a_dropped_file_is_uploaded(tab):
    drop = """(zone, text) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], "dropped.csv"));
        zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    tab.open().page.locator(".dropzone").evaluate(drop, fruit(45).to_csv(index=False))
    expect(tab.heading("dropped.csv")).to_be_visible()
    tab.link("Rows").click()
    for shown in ("21–40 of 45", "41–45 of 45"):
        tab.button("Next").click()
        tab.sees(shown)
    expect(tab.column("Rows", 1)).to_have_text([str(each) for each in fruit(45)["weight"][40:]])


def test_a_refused_file_can_be_read_again_with_options(tab):
    tab.open("/?options").choose_file("empty.csv", "")
    expect(tab.page.locator(".notice.bad")).to_contain_text("no rows")
    tab.field("Column types").fill("zip:postcode")
    tab.choose_file("zips.csv", "zip,n\n10001,1\n10002,-200\n10003,3\n")
    expect(tab.error_beside("Column types")).to_contain_text("Unknown type 'postcode'")
    expect(tab.field("Column types")).to_be_focused()
    tab.field("Column types").fill("zip:category")
    tab.field("Missing values").fill("-200")
    tab.button("Read the file again").click()
    expect(tab.column("Columns", 2)).to_have_text(["category", "number"])
    expect(tab.column("Columns", 3)).to_have_text(["–", "1 (33.3%)"])


def test_deleting_asks_first(tab, server):
    path = f"/datasets/{server.upload(fruit(21))['id']}"
    tab.open(path).button("Delete").click()
    tab.page.keyboard.press("Escape")
    expect(tab.page.get_by_role("dialog")).to_have_count(0)
    assert server.http.get(path).status_code == 200
    tab.button("Delete").click()
    tab.button("Delete dataset").click()
    tab.sees("The dataset was deleted.")
    assert server.http.get(path).status_code == 404
    expect(tab.open(path).heading("Not found")).to_be_visible()


def test_only_jobs_on_the_same_splits_are_compared(tab, server):
    dataset = server.upload(fruit(61))["id"]
    tab.open(f"/datasets/{dataset}/jobs").sees("No jobs yet")
    common = {"dataset": dataset, "target": "ripe", "param_grid": {}}
    server.tune(**common, estimator="DecisionTreeClassifier")
    server.tune(**common, estimator="DummyClassifier")
    server.tune(**common, estimator="GaussianNB", seed=1)
    tab.open(f"/datasets/{dataset}/jobs").sees("2 jobs on the same splits")
    expect(tab.page.locator(".bars a")).to_have_text(["DecisionTreeClassifier", "DummyClassifier"])
    tab.button("Cross-validated").click()
    expect(tab.column("Jobs", 1)).to_have_count(3)
    expect(tab.column("Jobs", 1).last).to_contain_text("DummyClassifier")

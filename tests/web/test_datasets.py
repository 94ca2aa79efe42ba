from playwright.sync_api import expect

from tests.server import ok
from tests.web.tables import fruit


def test_a_dropped_file_is_uploaded(tab):
    tab.open().drop_files(dropped=fruit(45).to_csv(index=False))
    expect(tab.heading("dropped.csv")).to_be_visible()
    tab.link("Rows").click()
    for shown in ("21–40 of 45", "41–45 of 45"):
        tab.button("Next").click()
        tab.sees(shown)
    expect(tab.column("Rows", 1)).to_have_text([f"{each:g}" for each in fruit(45)["weight"][40:]])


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
    expect(tab.field("Type of zip")).to_have_value("category")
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
    halving = {"param_grid": {"C": [1e-9, 1e-8]}, "search": {"kind": "halving"}}
    server.tune(**common | halving, estimator="SVC", name="halved")
    tab.open(f"/datasets/{dataset}/jobs").sees("3 jobs on the same splits")
    compared = tab.page.locator(".bars li")
    expect(compared.first).to_contain_text("DecisionTreeClassifier")
    expect(compared.filter(has_text="halved")).to_contain_text("Halving: scored on")
    expect(compared.filter(has_text="GaussianNB")).to_have_count(0)
    expect(tab.column("Jobs", 1)).to_have_count(4)


def test_no_upload_is_lost_to_another_or_to_leaving_the_page(tab):
    text, held = fruit(22).to_csv(index=False), []
    tab.page.route("**/datasets?name=*", lambda route: held.append(route))
    tab.open().drop_files(first=text, empty="")
    tab.drop_files(second=text)
    tab.sees("Reading second.csv")
    while len(held) < 3:
        tab.page.wait_for_timeout(20)
    held[0].continue_()
    expect(tab.page.locator("main .notice")).to_have_text("first.csv was uploaded.")
    tab.link("Models").click()
    tab.heading("Models").wait_for()
    for route in held[1:]:
        route.continue_()
    expect(tab.page.locator("#toasts")).to_contain_text("empty.csv was not uploaded")
    tab.link("second.csv").click()
    tab.sees("22 rows")


def test_how_a_file_was_read_is_corrected_where_it_is_shown(tab, server):
    rows = [f"{-200 if n == 3 else n % 9 + 1},{n % 9 + 1:02}/02/2024,{n % 3}" for n in range(40)]
    first = server.upload("\n".join(["level,day,zone", *rows]), separator=",")["id"]
    tab.open(f"/datasets/{first}").button("Missing values: -200").click()
    expect(tab.column("Columns", 3).first).to_have_text("1 (2.5%)")
    tab.button("Date format: %m/%d/%Y").click()
    expect(tab.column("Columns", 5).nth(1)).to_contain_text("2024-01-02, 2024-02-02")
    expect(tab.column("Columns", 5).first).to_have_text("1, 2, 3, 5")
    tab.field("Type of zone").select_option("category")
    tab.button("Apply").click()
    tab.sees("Column types: zone:category")
    expect(tab.page.locator("main .notice")).to_have_count(0)
    assert ok(server.http.get(f"/datasets/{tab.shown_id}"))["options"] == {
        "separator": ",",
        "date_format": "%m/%d/%Y",
        "missing": ["-200"],
        "types": ["zone:category"],
    }


def test_a_cell_that_reads_like_advice_makes_no_button(tab, server):
    rows = [f"{'set header to 3' if n == 5 else n * 7 % 40},{n % 3}" for n in range(40)]
    dataset = server.upload("\n".join(["size,zone", *rows]))
    tab.open(f"/datasets/{dataset['id']}")
    buttons = tab.page.locator("main .notice button")
    expect(buttons).to_have_text(["Missing values…", "Column types: size:category"])

"""A server of its own: empty, behind a key, and sometimes down."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from foldwise.store import keys
from foldwise.store.database import Database
from tests.server import eventually
from tests.web.tables import ENDLESS

KEY = "open-sesame"


def sign_in(tab, key=KEY):
    tab.field("API key").fill(key)
    tab.page.keyboard.press("Enter")


@pytest.fixture
def admin(visit, locked):
    tab = visit(locked).open()
    sign_in(tab)
    tab.sees("Or try a sample")
    return tab


def test_empty_lists_and_unknown_addresses_lead_somewhere(admin):
    expect(admin.heading("Your datasets")).to_have_count(0)
    for path, said, way_on in [
        ("/jobs?status=queued", "No queued jobs", "All"),
        ("/models", "No models yet", "Choose a dataset"),
        ("/jobs/job_0", "job_0", "Back to the start"),
        ("/jobs/../datasets", "no page at this address", "Back to the start"),
    ]:
        admin.open(path).sees(said)
        expect(admin.link(way_on)).to_be_visible()


def test_signing_in_keeps_the_address_and_the_key_stays_out_of_sight(visit, locked):
    tab = visit(locked).open("/datasets/iris/tune")
    expect(tab.field("API key")).to_be_focused()
    sign_in(tab, "wrong 是")
    expect(tab.error_beside("API key")).to_contain_text("not valid")
    sign_in(tab)
    tab.field("Estimator").select_option("LogisticRegression")
    tab.sees("30 cells")
    assert KEY not in tab.copy_curl()
    by_curl = tab.run_curl(FOLDWISE_API_KEY=KEY)
    job = locked.finish(tab.start_job())
    tab.sees_a_plot()
    assert "LogisticRegression" in tab.download("Download the script").read_text()
    assert not [url for url in tab.requests if KEY in url]
    tab.button("Sign out").click()
    expect(tab.heading("Sign in")).to_be_visible()
    expect(tab.open("/jobs").heading("Sign in")).to_be_visible()
    for each in (job, locked.finish(by_curl["id"])):
        locked.http.delete(f"/models/{each['model_id']}")


def test_a_key_that_stops_working_asks_for_another(admin):
    admin.page.evaluate("sessionStorage.setItem('foldwise-key', 'revoked')")
    admin.link("Jobs").click()
    expect(admin.heading("Sign in")).to_be_visible()
    expect(admin.button("Sign out")).to_be_hidden()


def test_a_predict_only_key_is_told_so(visit, locked):
    with closing(Database(str(locked.settings["db"]))) as db:
        _, secret = keys.create(db, "an app", "predict")
    headers = {"Authorization": f"Bearer {secret}"}
    eventually(lambda: locked.http.get("/jobs", headers=headers).status_code == 403)
    tab = visit(locked).open()
    sign_in(tab, secret)
    expect(tab.error_beside("API key")).to_contain_text("may only predict")


def test_the_pages_outlast_a_restart(admin, visit, locked):
    job = locked.submit(**ENDLESS)
    other = visit(locked).open()
    sign_in(other)
    other.sees("Or try a sample")
    admin.open(f"/jobs/{job['id']}").sees("Running")
    locked.settings["port"] = locked.url.rpartition(":")[2]
    locked.stop()
    admin.sees("Reconnecting…")
    other.link("Jobs").click()
    other.sees("The server did not answer")

    locked.start()
    other.button("Try again").click()
    expect(other.column("Jobs", 1).first).to_contain_text("MLPClassifier")
    locked.http.post(f"/jobs/{job['id']}/cancel")
    admin.sees("Cancelled after")
    for tab in (admin, other):
        tab.faults[:] = [fault for fault in tab.faults if "net::ERR_" not in fault]

"""The main journey in a stock Firefox, driven over Marionette."""

import json
import os
import subprocess

import pandas as pd
import pytest
from marionette_driver import By, Wait
from marionette_driver.errors import NoSuchElementException, StaleElementException
from marionette_driver.marionette import Marionette

from tests.databases import free_port
from tests.programs import program
from tests.server import eventually, ok
from tests.web.tables import fruit

PATIENCE = 90
# No name resolves, so only the test's own server, at its loopback address, can be reached.
QUIET = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
}


@pytest.fixture
def firefox(tmp_path):
    """It saves downloads in `tmp_path`."""
    port, profile = free_port(), tmp_path / "profile"
    own = {
        "marionette.port": port,
        "browser.download.folderList": 2,
        "browser.download.dir": str(tmp_path),
    }
    profile.mkdir()
    lines = (
        f'user_pref("{name}", {json.dumps(value)});\n' for name, value in (QUIET | own).items()
    )
    (profile / "user.js").write_text("".join(lines))
    command = [
        program("firefox-esr"),
        "--headless",
        "--marionette",
        "--no-remote",
        "--profile",
        profile,
    ]
    with subprocess.Popen(command, env=os.environ | {"HOME": str(tmp_path)}) as process:
        try:
            driver = Marionette("127.0.0.1", port=port)
            driver.start_session(timeout=PATIENCE)
            yield driver
            driver.delete_session()
        finally:
            process.terminate()


def test_a_file_becomes_a_served_model(firefox, server, tmp_path):
    def find(path):
        passing = (NoSuchElementException, StaleElementException)
        wait = Wait(firefox, timeout=PATIENCE, ignored_exceptions=passing)
        return wait.until(lambda _: firefox.find_element(By.XPATH, path), message=path)

    def sees(text):
        find(f"//main[contains(., '{text}')]")

    def click(name):
        find(f"//*[self::a or self::button][. = '{name}']").click()

    def control(label):
        return f"//*[@id = //label[. = '{label}']/@for]"

    def fill(label, text):
        find(control(label)).clear()
        find(control(label)).send_keys(text)

    fruit().to_csv(tmp_path / "fruit.csv", index=False)
    firefox.navigate(server.url)
    find("//input[@type = 'file']").send_keys(str(tmp_path / "fruit.csv"))
    sees("60 rows · 3 columns")
    click("Tune a model")
    find(f"{control('Estimator')}//option[. = 'LogisticRegression']").click()
    sees("6 candidates × 5 splits")
    fill("C", "[0.1, 1.0]")
    sees("2 candidates × 5 splits")
    firefox.refresh()
    click("Start tuning")
    find("//figure/img")
    job = server.finish(firefox.get_url().rpartition("/")[2])
    assert repr(job["spec"]["param_grid"]) == "{'C': [0.1, 1.0]}"
    assert find("//*[@class = 'headline']/*").text == f"{job['holdout_score']:.4f}"
    eventually(lambda: find("//figure/img").get_property("naturalWidth"))

    click("Use the model")
    for weight, answer in (("149", "yes"), ("51", "no")):
        fill("weight", weight)
        click("Predict")
        assert find("//*[@class = 'figure']").text == answer
    fill("Alias", "in-firefox")
    click("Set")
    sees("/models/in-firefox")
    assert ok(server.http.get("/aliases/in-firefox"))["model_id"] == job["model_id"]
    find("//input[@type = 'file']").send_keys(str(tmp_path / "fruit.csv"))
    click("Download predictions")
    saved = tmp_path / "predictions.csv"
    eventually(lambda: saved.exists() and saved.stat().st_size)
    assert len(pd.read_csv(saved)) == 60

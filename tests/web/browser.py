"""Headless Chromium on the pages, for tests and benchmarks."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

# The headless shell is the same engine without the browser's windows, for half the processor time.
_NAMES = "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
CHROMIUM = next(filter(None, map(shutil.which, _NAMES)), None)
NO_CHROMIUM = "The pages are run in Chromium, and there is no `chromium` on PATH."
WIDE, NARROW = {"width": 1280, "height": 900}, {"width": 380, "height": 760}

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-sync",
    "--no-first-run",
]
_FEWER_PROCESSES = ["--in-process-gpu", "--enable-features=NetworkServiceInProcess2"]
_PATIENCE_MS = 90_000
# Chromium logs every refused request, and the pages show refusals as a matter of course.
_REFUSED = re.compile(r"Failed to load resource: the server responded with a status of 4\d\d")

expect.set_options(timeout=_PATIENCE_MS)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=_QUIET + _FEWER_PROCESSES
        )
        try:
            yield browser
        finally:
            browser.close()


class Tab:
    """One visitor. `faults` gathers console errors, exceptions and requests to other hosts."""

    def __init__(self, browser, server, **options):
        self.server = server
        self.context = browser.new_context(**{"viewport": WIDE} | options)
        self.context.set_default_timeout(_PATIENCE_MS)
        self.page = self.context.new_page()
        self.faults, self.requests = [], []
        self.page.on("pageerror", lambda error: self.faults.append(error.stack or error.message))
        self.page.on("console", self._note_message)
        self.page.on("request", self._note_request)

    def open(self, path="/"):
        """Load the pages afresh at a route."""
        self.page.goto("about:blank")
        self.page.goto(f"{self.server.url}/#{path}")
        self.page.locator("h1").wait_for()
        return self

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def heading(self, name):
        return self.page.get_by_role("heading", name=name, exact=True)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def error_beside(self, label):
        return self.page.locator(".field", has=self.field(label)).locator(".error")

    def table(self, name):
        return self.page.get_by_role("table", name=name, exact=True)

    def column(self, table, position):
        """The cells of a table's column, counted from 1."""
        return self.table(table).locator(f"tbody td:nth-child({position})")

    def sees(self, text):
        expect(self.page.locator("body")).to_contain_text(text)

    def sees_a_plot(self):
        picture = self.page.locator("figure img")
        assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0

    def choose_file(self, name, content):
        content = content.encode() if isinstance(content, str) else content
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        self.page.locator("input[type=file]").set_input_files(file)

    def download(self, button):
        with self.page.expect_download() as started:
            self.button(button).click()
        return started.value.path()

    def drop_files(self, **texts):
        """Drop CSV files, by their stems, on the page's drop zone."""
        drop = """(zone, texts) => {
            const dataTransfer = new DataTransfer();
            for (const [stem, text] of Object.entries(texts)) {
                dataTransfer.items.add(new File([text], `${stem}.csv`));
            }
            zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }"""
        self.page.locator(".dropzone").evaluate(drop, texts)

    def unfold(self, summary):
        self.page.locator("summary", has_text=summary).click()

    def copy_curl(self):
        self.context.grant_permissions(["clipboard-read", "clipboard-write"])
        self.page.evaluate("navigator.clipboard.writeText('')")
        self.button("Copy as curl").click()
        expect(self.page.locator("#toasts")).to_have_text("Copied.")
        return self.page.evaluate("navigator.clipboard.readText()")

    def run_curl(self, **variables):
        """Run the copied command in a shell, and give the reply."""
        # No other variables, so that no proxy setting sends the request elsewhere.
        env = {"PATH": os.environ["PATH"], **variables}
        return json.loads(subprocess.check_output(["sh", "-c", self.copy_curl()], env=env))

    def start_job(self):
        """Submit the tuning form, and give the id of the job."""
        self.button("Start tuning").click()
        self.page.wait_for_url("**/#/jobs/*")
        return self.shown_id

    @property
    def shown_id(self):
        return self.page.url.rpartition("/")[2]

    def _note_message(self, message):
        if message.type == "error" and not _REFUSED.match(message.text):
            self.faults.append(message.text)

    def _note_request(self, request):
        self.requests.append(request.url)
        if not request.url.removeprefix("blob:").startswith(f"{self.server.url}/"):
            self.faults.append(f"A request to another host: {request.url}")

"""Real Chromium. Import the `chromium` and `tab` fixtures into a conftest.py."""

import csv
import io
import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.machine import need

# No eval, no inline scripts, no inline styles, no other host.
STRICT_POLICY = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'"
PHONE, DESKTOP = {"width": 375, "height": 740}, {"width": 1280, "height": 900}
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-breakpad",
    "--metrics-recording-only",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@contextmanager
def launched():
    from playwright.sync_api import sync_playwright

    program = need(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", *_OFFLINE])


# Playwright holds the thread's event loop while it is open, so it must close before other packages' tests run.
@pytest.fixture(scope="module")
def chromium():
    with launched() as browser:
        yield browser


@pytest.fixture
def tab(chromium):
    """A page. The test fails on any console error left in `tab.errors`."""
    with chromium.new_context(viewport=DESKTOP) as context:
        page = context.new_page()
        page.set_default_timeout(20_000)
        page.errors = errors = []
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        yield page
        assert errors == []


@contextmanager
def served(folder):
    """The folder's address on loopback, under the strict policy."""

    class Handler(SimpleHTTPRequestHandler):
        def end_headers(self):
            self.send_header("Content-Security-Policy", STRICT_POLICY)
            # Tests change a site within a second of loading it, which Last-Modified is too coarse to show.
            self.send_header("Cache-Control", "no-store")
            super().end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def settle(page):
    """Waits until the page shows what its URL asks for, charts included."""
    page.evaluate("() => readout.refresh()")


def downloaded(page, title):
    """The rows of the CSV of the table or chart with this title."""
    page.wait_for_timeout(120)  # Chromium drops any download past the tenth in a second.
    with page.expect_download() as download:
        page.get_by_label(f"CSV of {title}", exact=True).locator("visible=true").click()
    return list(csv.reader(io.StringIO(download.value.path().read_text("utf-8-sig"), newline="")))


def scrolls_sideways(page):
    return page.evaluate("() => document.documentElement.scrollWidth > document.documentElement.clientWidth")


def serious_violations(page, rules=None):
    """What axe-core rates serious or critical, by all its rules or by those named."""
    from axe_playwright_python.sync_playwright import Axe

    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    options = {"resultTypes": ["violations"], "preload": False} | ({"runOnly": rules} if rules else {})
    found = page.evaluate("async (options) => (await axe.run(options)).violations", options)
    return [
        f"{violation['id']}: {node['html'][:200]} {node.get('failureSummary', '')}"
        for violation in found
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"][:3]
    ]

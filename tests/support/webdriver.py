"""Firefox and WebKit as Debian packages them, driven through WebDriver. Import the `other_browser` fixture."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.support.machine import need

# No name resolves, so nothing but an address that a test gives can be reached.
_FIREFOX_OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "app.update.enabled": False,
    "app.normandy.enabled": False,
    "browser.region.update.enabled": False,
    "browser.safebrowsing.downloads.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
}


@dataclass
class Browser:
    driver: webdriver.Remote
    downloads: Path | None  # None for a browser that asks where to save, which WebDriver cannot answer

    def until(self, condition):
        wait = WebDriverWait(self.driver, 60, 0.1, [StaleElementReferenceException])
        return wait.until(lambda _: condition())

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def find(self, selector):
        """Waits for the first match that is displayed."""
        return self.until(lambda: next((each for each in self.all(selector) if each.is_displayed()), None))

    def click(self, selector):
        element = self.find(selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()

    def shows(self, selector, text):
        return self.until(lambda: text in self.find(selector).text)

    def settle(self):
        self.driver.execute_script("return readout.refresh().then(() => null)")

    def download(self, selector):
        """The text of the file that a link saves. Where nothing can be saved, it is read from the link's address."""
        if not self.downloads:
            with build_opener(ProxyHandler({})).open(self.find(selector).get_property("href")) as file:
                return file.read().decode("utf-8-sig")
        self.click(selector)
        saved = self.downloads / self.find(selector).get_attribute("download")
        self.until(lambda: saved.exists() and saved.stat().st_size and not list(self.downloads.glob("*.part")))
        text = saved.read_text("utf-8-sig")
        saved.unlink()
        return text


@contextmanager
def _firefox(folder):
    options = webdriver.FirefoxOptions()
    options.binary_location = need(shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox")
    options.add_argument("-headless")
    saving = {"browser.download.folderList": 2, "browser.download.dir": str(folder)}
    for name, value in (_FIREFOX_OFFLINE | saving | {"browser.download.alwaysOpenPanel": False}).items():
        options.set_preference(name, value)
    environment = os.environ | {"MOZ_CRASHREPORTER_DISABLE": "1"}
    service = webdriver.FirefoxService(need(shutil.which("geckodriver"), "geckodriver"), env=environment)
    with webdriver.Firefox(options, service) as driver:
        yield Browser(driver, folder)


@contextmanager
def _webkit(folder):
    """WebKit's small test browser has no telemetry or updates, and needs a display."""
    program = need(shutil.which("WebKitWebDriver"), "WebKit's driver")
    command = [
        need(shutil.which("Xvfb"), "Xvfb"),
        "-displayfd",
        "1",
        "-nolisten",
        "tcp",
        "-screen",
        "0",
        "1400x1000x24",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as display:
        try:
            environment = {
                "PATH": os.environ["PATH"],
                "HOME": str(folder),
                "DISPLAY": f":{display.stdout.readline().strip()}",
                "NO_AT_BRIDGE": "1",
                "WEBKIT_DISABLE_COMPOSITING_MODE": "1",
            }
            with webdriver.WebKitGTK(service=webdriver.WebKitGTKService(program, env=environment)) as driver:
                yield Browser(driver, None)
        finally:
            display.terminate()


@pytest.fixture(scope="module", params=["firefox", "webkit"])
def other_browser(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SE_OFFLINE", "true")
        patch.setenv("SE_AVOID_STATS", "true")
        patch.setenv("no_proxy", "localhost,127.0.0.1")
        with {"firefox": _firefox, "webkit": _webkit}[request.param](tmp_path_factory.mktemp("browser")) as browser:
            browser.driver.set_window_size(1280, 900)
            yield browser

"""Every page and tab of the demo's site in Firefox and WebKit."""

import csv

import pytest

from tests.support.webdriver import other_browser  # noqa: F401

# Selenium's own WebKit driver sets off this warning.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:setting remote_server_addr")]

UNFINISHED = """
const shown = (selector) => [...document.querySelectorAll(selector)].filter((each) => each.checkVisibility());
return [
  ...shown(".plot").filter((plot) => !plot.querySelector("svg")).map((plot) => plot.ariaLabel),
  ...shown(".notice").map((notice) => notice.innerText).filter((text) => text.includes("Reload the page")),
  ...(document.documentElement.scrollWidth > document.documentElement.clientWidth ? ["scrolls sideways"] : []),
];
"""


def test_every_view_is_drawn_and_has_its_csv(other_browser, demo, demo_url):  # noqa: F811
    browser, links = other_browser, set()
    for page in sorted(demo.rglob("index.html")):
        browser.driver.get(f"{demo_url}/{page.relative_to(demo).as_posix()}")
        for tab in [None, *(each.get_attribute("id") for each in browser.all(".tabs [id^=tab-]"))]:
            if tab:
                browser.click(f"#{tab}")
            browser.settle()
            assert browser.driver.execute_script(UNFINISHED) == [], (page, tab)
            if link := next((each for each in browser.all("a.csv") if each.is_displayed()), None):
                links.add(link.get_property("href").partition(":")[0])
                head, *rows = csv.reader(browser.download("a.csv").splitlines())
                assert {len(row) for row in rows} == {len(head)}, (page, tab)
    assert "http" in links


def test_another_period_loads_on_demand(other_browser, demo_url):  # noqa: F811
    browser = other_browser
    browser.driver.get(f"{demo_url}/features/support-chat/index.html")
    browser.settle()
    latest = browser.find("main").text
    browser.driver.get(f"{demo_url}/features/support-chat/index.html?period=2")
    browser.settle()
    assert browser.driver.execute_script(UNFINISHED) == []
    assert browser.find("main").text != latest
    assert browser.find(".metric .ranges")

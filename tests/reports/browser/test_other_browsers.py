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


def test_a_chart_is_drawn_to_size_and_its_table_is_saved_as_shown(other_browser, demo_url):  # noqa: F811
    browser = other_browser
    browser.driver.get(f"{demo_url}/features/support-chat/index.html?tab=monitoring&variant=current")
    browser.settle()
    area, line = (browser.find(f"#monitoring .plot {part}").rect for part in (".backdrop", ".line"))
    assert line["width"] == pytest.approx(area["width"], rel=0.1)
    if browser.downloads:
        browser.click("#monitoring button.csv")
        saved = browser.downloads / "error-rate-by-variant.csv"
        assert browser.until(lambda: saved.exists() and saved.read_text()).startswith("Day,current\n")


def test_another_period_loads_on_demand(other_browser, demo_url):  # noqa: F811
    browser = other_browser
    browser.driver.get(f"{demo_url}/features/support-chat/index.html")
    browser.settle()
    latest = browser.find("main").text
    earlier = browser.all("#test option")[-2].get_attribute("value")
    browser.driver.get(f"{demo_url}/features/support-chat/index.html?test={earlier}")
    browser.settle()
    assert browser.driver.execute_script(UNFINISHED) == []
    assert browser.find("main").text != latest
    assert browser.find(".metric .ranges")

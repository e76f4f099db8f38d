"""The builder, and a dashboard's page, in Firefox and WebKit."""

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from tests.support.builder import CHART, ROOT
from tests.support.runs import sweep
from tests.support.webdriver import other_browser  # noqa: F401

# Selenium's own WebKit driver sets off this warning.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:setting remote_server_addr")]


@pytest.fixture
def browser(other_browser):  # noqa: F811
    return other_browser


def test_a_dashboard_is_built_and_saved_after_signing_in(browser, serve, project_with):
    token = "a-long-token-for-all"
    client = serve(project_with(server={"tokens": [{"token": token, "groups": ["*"]}]}))
    browser.driver.get(str(client.base_url.join("/g/default/analysis?new")))
    browser.find("#token").send_keys(token, Keys.ENTER)
    browser.find("[data-field=name] input").send_keys("Größe")
    browser.click("[data-field=charts] > div > .button")
    Select(browser.find("[data-field~='charts.0.group_by'] select")).select_by_value("knob.noise")
    Select(browser.find("[data-field~='charts.0.error_bars'] select")).select_by_value("success:sem")
    browser.click("summary[aria-label=Scenario]")
    browser.find("[aria-label='Find in Scenario']").send_keys("rel", Keys.ENTER, Keys.ESCAPE)
    browser.shows(".preview", "3 groups · 9 runs")
    browser.find("#builder[data-settled=true] .preview .mark-rect path")
    assert browser.download(".preview .csv").startswith("knob.noise,runs,obs,metric.success:mean")
    browser.click(".save-bar .primary")
    browser.shows(".save-bar", "Saved.")
    (saved,) = client.get(ROOT, headers={"Authorization": f"Bearer {token}"}).json()
    assert (saved["name"], saved["chart_count"]) == ("Größe", 1)


def test_a_long_chart_loads_on_demand_with_the_same_csv(browser, serve, project_with, publish):
    dashboard = {"name": "A", "charts": [CHART | {"kind": "line", "group_by": ["run_id"]}]}
    project = project_with({"runs.jsonl": sweep(450), "dashboards/a.yaml": dashboard})
    publish(project)
    page = "dashboards/default/a/index.html"
    for address in (f"{serve(project).base_url}/{page}", (project.folder / "site" / page).as_uri()):
        browser.driver.get(address)
        browser.click("details[data-param] > summary")
        browser.find("details[data-param] .plot svg")
        whole = browser.download("details[data-param] .csv")
        assert len(whole.splitlines()) == 451
        if address.startswith("http"):
            browser.driver.get(address)
            assert browser.download(".csv") == whole

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, scrolls_sideways, serious_violations
from tests.support.builder import CHART, ROOT, chart, forgive, labelled, opened, save, settled

pytestmark = pytest.mark.slow


def test_a_dashboard_is_built_saved_published_reopened_edited_and_deleted(tab, serve, stored_project, publish):
    client = serve(stored_project)
    published = stored_project.folder / "site/dashboards/default/noise-b-sweep/report.json"
    opened(tab, client)
    tab.get_by_role("link", name="New dashboard").click()
    labelled(tab, "Name").fill("Noise <b> sweep")
    tab.get_by_role("button", name="Add chart").click()
    labelled(tab, "Group by").select_option("knob.noise")
    labelled(tab, "Error bars").select_option("success:sem")
    expect(chart(tab, 1)).to_contain_text("3 groups · 12 runs")

    tab.locator("summary[aria-label=Scenario]").click()
    tab.get_by_role("checkbox", name="relay").check()
    expect(chart(tab, 1)).to_contain_text("3 groups · 9 runs")
    labelled(tab, "Name").click()
    filters = tab.get_by_role("region", name="Filters on every chart")
    filters.get_by_role("button", name="Add filter").click()
    labelled(filters, "Field of filter 1").select_option("label.phase")
    expect(chart(tab, 1)).to_contain_text("3 groups · 6 runs")
    settled(tab)
    chart(tab, 1).locator(".preview summary").click()
    expect(chart(tab, 1).locator("tbody tr")).to_have_count(3)
    with tab.expect_download() as download:
        chart(tab, 1).get_by_role("link", name="CSV").click()
    assert download.value.path().read_text().startswith("knob.noise,runs,obs,metric.success:mean")
    save(tab)
    expect(tab.locator(".save-bar")).to_contain_text("Saved.")

    publish(stored_project)
    tab.get_by_role("link", name="Published page").click()
    expect(tab.locator("h1")).to_have_text("Noise <b> sweep")
    expect(tab.locator("main")).to_contain_text("label.phase is main, late")
    expect(tab.locator("main")).to_contain_text("3 groups · 6 runs")

    tab.get_by_role("link", name="Builder").click()
    tab.get_by_role("link", name="Noise <b> sweep", exact=True).click()
    labelled(tab, "Title of chart 1").fill("Old")
    labelled(tab, "Duplicate chart 1").click()
    labelled(tab, "Title of chart 2").fill("Doomed")
    tab.get_by_role("button", name="Add chart").click()
    labelled(tab, "Title of chart 3").fill("New")
    labelled(tab, "Delete chart 2").click()
    labelled(tab, "Move chart 2 up").click()
    save(tab)
    expect(tab.locator(".save-bar")).to_contain_text("Saved.")
    publish(stored_project)
    assert [each["title"] for each in json.loads(published.read_text())["charts"]] == ["New", "Old"]

    tab.once("dialog", lambda dialog: dialog.accept())
    tab.get_by_role("button", name="Delete", exact=True).click()
    expect(tab.locator("main")).to_contain_text("No dashboards yet")
    publish(stored_project)
    assert not published.exists()


def test_each_kind_of_chart_has_a_live_preview_and_the_fields_can_be_browsed(tab, serve, project_with):
    opened(tab, serve(project_with()), "?new")
    tab.get_by_role("button", name="Add chart").click()
    for kind, mark in [
        ("bar", ".mark-rect"),
        ("line", ".mark-line"),
        ("scatter", ".mark-symbol"),
        ("heatmap", ".mark-rect"),
    ]:
        labelled(tab, "Kind").select_option(kind)
        settled(tab)
        assert tab.locator(f".preview {mark} path").count()
    labelled(tab, "Kind").select_option("table")
    labelled(tab, "Grain").select_option("keyed")
    labelled(tab, "Then by").select_option("key.topic")
    expect(tab.locator(".preview table")).to_contain_text("slots")
    tab.get_by_role("heading", name="Fields").click()
    tab.locator(".field-list summary", has_text="knob.mode").click()
    expect(tab.locator(".field-list")).to_contain_text("strict6")
    assert serious_violations(tab) == []
    tab.set_viewport_size(PHONE)
    tab.evaluate("() => readout.refresh()")
    assert not scrolls_sideways(tab)


def test_a_refusal_appears_beside_the_control_that_caused_it(tab, serve, project_with):
    saved = {
        "name": "A",
        "cohort": {"knob": ["noise>=0"]},
        "charts": [CHART | {"group_by": ["knob.mode", "knob.nosie"]}],
    }
    opened(tab, serve(project_with({"dashboards/a.yaml": saved, "dashboards/b.yaml": "name: B"})), "?dashboard=a")
    expect(labelled(tab, "Then by")).to_have_accessible_description(re.compile("'knob.noise'"))
    labelled(tab, "Then by").select_option("")
    labelled(tab, "Value of knob 1").fill("loud")
    expect(tab.locator('[data-field="cohort.knob.0"] .mistake')).to_contain_text("'loud' is not a number")
    labelled(tab, "Value of knob 1").fill("0.2")
    expect(tab.locator(".mistake")).to_have_count(0)
    labelled(tab, "Name").fill("b")
    save(tab)
    expect(tab.locator('[data-field="name"] .mistake')).to_contain_text("already has a dashboard named")
    forgive(tab, 409, 422)


def test_leaving_with_unsaved_work_asks_and_a_second_editor_is_told(tab, serve, project_with):
    client = serve(project_with({"dashboards/a.yaml": {"name": "A"}}))
    opened(tab, client, "?dashboard=a")
    labelled(tab, "Description").click()
    labelled(tab, "Description").fill("mine")
    asked = []
    tab.once("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    tab.get_by_role("link", name="All dashboards").click(no_wait_after=True)
    expect(tab.locator(".save-bar")).to_contain_text("Unsaved changes")

    client.put(f"{ROOT}/a", json={"name": "A", "description": "theirs", "version": "*"})
    save(tab)
    tab.get_by_role("button", name="Save mine as a new dashboard").click()
    expect(tab.locator(".save-bar")).to_contain_text("Saved.")
    assert asked == ["beforeunload"]
    assert [(each["name"], each["description"]) for each in client.get(ROOT).json()] == [
        ("A", "theirs"),
        ("A (copy)", "mine"),
    ]
    forgive(tab, 409)


def test_a_token_is_asked_for_and_leads_to_its_group(tab, serve, project_with):
    client = serve(project_with(server={"tokens": [{"token": "a-long-token-for-red", "groups": ["red"]}]}))
    tab.goto(str(client.base_url))
    labelled(tab, "Token").fill("a-long-token-for-red")
    tab.get_by_role("button", name="Sign in").click()
    settled(tab)
    assert tab.url.endswith("/g/red/analysis")
    tab.get_by_role("button", name="Sign out").click()
    expect(tab.locator("h1")).to_have_text("Sign in")
    forgive(tab, 401)

"""The builder changes only what the user changed, and says what it is doing."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.builder import CHART, ROOT, button, chart, forgive, labelled, opened, save, settled, status
from tests.support.projects import write_files
from tests.support.runs import sweep

pytestmark = pytest.mark.slow

COST = "run_column:total_cost_usd"
WITH_BARS = CHART | {"measures": ["success:mean", "success:sem"], "error_bars": "success:sem"}


@pytest.fixture
def edit(tab, serve, project_with):
    """Opens a dashboard of these charts, or of this text, and gives the server's client."""

    def start(*charts, text=None, **header):
        project = project_with({"dashboards/a.yaml": text or {"name": "A", "charts": list(charts), **header}})
        client = serve(project)
        client.project, client.file = project, project.folder / "dashboards/a.yaml"
        opened(tab, client, "?dashboard=a")
        for closed in tab.locator(".chart-head [aria-expanded=false]").element_handles():
            closed.click()
        return client

    return start


def saved(tab, client):
    save(tab)
    expect(status(tab)).to_contain_text("Saved.")
    return client.get(f"{ROOT}/a").json()


def test_error_bars_follow_their_measure_and_go_when_they_no_longer_describe_it(tab, edit):
    client = edit(WITH_BARS)
    labelled(tab, "Measure 1").select_option(COST)
    expect(chart(tab, 1)).to_contain_text("Error bars: ± Total cost (sem)")
    (first,) = saved(tab, client)["charts"]
    assert (first["measures"], first["error_bars"]) == ([f"{COST}:mean", f"{COST}:sem"], f"{COST}:sem")
    labelled(tab, "Aggregate 1").select_option("sum")
    (first,) = saved(tab, client)["charts"]
    assert (first["measures"], first["error_bars"]) == ([f"{COST}:sum"], None)


def test_error_bars_that_are_switched_off_do_not_become_a_series_or_an_axis(tab, edit):
    client = edit(WITH_BARS, WITH_BARS)
    labelled(chart(tab, 1), "Error bars").select_option("")
    labelled(chart(tab, 2), "Kind").select_option("scatter")
    first, second = saved(tab, client)["charts"]
    assert (first["measures"], second["measures"]) == (["success:mean"], ["success:mean", f"{COST}:mean"])


def test_the_sort_stays_with_its_measure(tab, edit):
    measures = ["success:mean", "success:max", f"{COST}:sum"]
    client = edit(CHART | {"measures": measures, "sort": "measure_descending", "sort_measure": 1})
    labelled(tab, "Remove measure 1").dblclick()
    (first,) = saved(tab, client)["charts"]
    assert (first["measures"], first["sort"], first["sort_measure"]) == (measures[1:], "measure_descending", 0)
    labelled(tab, "Remove measure 1").click()
    assert saved(tab, client)["charts"][0]["sort"] == "group"


def test_a_list_of_values_stays_a_list_when_it_is_edited(tab, edit):
    client = edit(CHART, filters=["knob.mode:contains:loo,str"])
    labelled(tab, "Values of filter 1").press("End")
    labelled(tab, "Values of filter 1").press_sequentially(r"i,a\,b,")
    assert saved(tab, client)["filters"] == [r"knob.mode:contains:loo,stri,a\,b"]
    settled(tab)
    expect(chart(tab, 1)).to_contain_text("12 runs")


def test_a_misspelt_key_is_shown_and_is_never_dropped_unasked(tab, edit):
    client = edit(CHART | {"filter": ["knob.mode:in:loose"], "colour": "red"})
    before = client.file.read_text()
    expect(chart(tab, 1)).to_contain_text("Unknown key. Did you mean 'filters'?")
    save(tab)
    expect(status(tab)).to_have_text("Not saved")
    assert client.file.read_text() == before
    button(tab, "Use it as filters").click()
    button(tab, "Remove it").click()
    expect(chart(tab, 1)).to_contain_text("6 runs")
    assert saved(tab, client)["charts"][0]["filters"] == ["knob.mode:in:loose"]
    forgive(tab, 422)


RELEASED = r"""# For the weekly review.
name: A
cohort: {scenario: relay, knob: ["noise == 0.2"]}
filters: ['label.phase:not_in:main\, late,x', 'model:in:,']
charts:
  # The spread comes first here.
  - title: Odd order
    kind: line
    group_by: [knob.noise]
    measures: ['success:sem', metric:success:mean, success:max]  # keep
    error_bars: success:sem
    sort: measure_ascending
    sort_measure: 2
  - title: ''
    kind: table
    measures: [success:sum, success:sum]
    sort_measure: 1
"""


def test_a_file_is_saved_as_it_was_opened_with_its_comments(tab, edit):
    client = edit(text=RELEASED)
    expect(status(tab)).to_have_text("")
    saved(tab, client)
    assert client.file.read_text() == RELEASED
    labelled(tab, "Move chart 1 down").click()
    saved(tab, client)
    assert "    sort_measure: 1\n  # The spread comes first here.\n  - title: Odd order" in client.file.read_text()


def test_a_query_that_the_runs_refuse_is_saved_only_after_a_warning(tab, edit):
    client = edit(CHART)
    before = client.file.read_text()
    labelled(tab, "Grain").select_option("round")
    labelled(tab, "Group by").select_option("round_number")
    labelled(tab, "Grain").select_option("run")
    save(tab)
    expect(tab.locator(".save-bar")).to_contain_text("the published page would show an error")
    expect(labelled(tab, "Group by")).to_have_accessible_description(re.compile("belongs to the round grain"))
    assert client.file.read_text() == before
    button(tab, "Save anyway").click()
    expect(status(tab)).to_contain_text("Saved")
    assert "round_number" in client.file.read_text()
    forgive(tab, 412, 422)


def test_new_runs_refresh_every_preview_and_count(tab, edit):
    client = edit(CHART, CHART | {"kind": "table"})
    write_files(client.project.folder, {"runs.jsonl": sweep(20)})
    expect(tab.locator("[data-field=cohort]")).to_contain_text("20 of 20 runs")
    for number in (1, 2):
        expect(chart(tab, number)).to_contain_text("20 runs")


def test_replacing_theirs_replaces_only_the_version_that_was_warned_of(tab, edit):
    client = edit()
    labelled(tab, "Description").fill("mine")
    client.put(f"{ROOT}/a", json={"name": "A", "description": "theirs", "version": "*"})
    save(tab)
    expect(button(tab, "Replace theirs with mine")).to_be_visible()
    client.put(f"{ROOT}/a", json={"name": "A", "description": "theirs again", "version": "*"})
    button(tab, "Replace theirs with mine").click()
    expect(tab.locator(".save-bar")).to_contain_text("They have saved again")
    with tab.context.expect_page() as other:
        tab.get_by_role("link", name="See theirs").click()
    expect(labelled(other.value, "Description")).to_have_value("theirs again")
    button(tab, "Replace theirs with mine").click()
    expect(status(tab)).to_contain_text("Saved.")
    assert client.get(f"{ROOT}/a").json()["description"] == "mine"
    forgive(tab, 409)


def test_a_double_click_deletes_one_chart_and_that_can_be_undone(tab, edit):
    client = edit(*(CHART | {"title": title} for title in "XYZ"))
    labelled(tab, "Delete chart 1").dblclick()
    assert [each["title"] for each in saved(tab, client)["charts"]] == ["Y", "Z"]
    button(tab, "Undo").click()
    assert [each["title"] for each in saved(tab, client)["charts"]] == ["X", "Y", "Z"]


def test_enter_in_a_picker_takes_the_match_and_other_text_can_still_be_used(tab, edit):
    client = edit()
    tab.locator("summary[aria-label=Scenario]").click()
    search = labelled(tab, "Find in Scenario")
    for typed in ("REL", "later"):
        search.fill(typed)
        search.press("Enter")
    search.fill("mark")
    button(tab, "Use “mark” as typed").click()
    assert saved(tab, client)["cohort"]["scenario"] == ["relay", "later", "mark"]


def test_days_are_filtered_by_a_range_and_messages_use_the_screens_words(tab, edit):
    edit(CHART)
    button(chart(tab, 1), "+ Add filter").click()
    labelled(tab, "Field of filter 1").select_option("day")
    labelled(tab, "Test of filter 1").select_option(label="is at least")
    day = labelled(tab, "Values of filter 1")
    expect(day).to_have_attribute("type", "date")
    expect(chart(tab, 1)).to_contain_text("day is at least 2026-09-01")
    expect(chart(tab, 1)).to_contain_text("12 runs")
    day.fill("2026-09-02")
    expect(chart(tab, 1)).to_contain_text("No rows are left")
    day.fill("")
    expect(tab.locator(".mistake")).to_have_text("The filter on 'day' needs a value.")
    forgive(tab, 422)


def test_a_dashboard_is_duplicated_from_the_list_and_from_the_editor(tab, edit):
    client = edit(CHART)
    before = client.file.read_text()
    labelled(tab, "Title of chart 1").fill("Changed")
    button(tab, "Duplicate").click()
    expect(labelled(tab, "Name")).to_have_value("A (copy)")
    saved(tab, client)
    opened(tab, client)
    labelled(tab, "Duplicate A").click()
    expect(labelled(tab, "Name")).to_have_value("A (copy 2)")
    saved(tab, client)
    titles = [client.get(f"{ROOT}/{id_}").json()["charts"][0]["title"] for id_ in ("a-copy", "a-copy-2")]
    assert (titles, client.file.read_text()) == (["Changed", "First"], before)


@pytest.mark.parametrize(
    "broken", ["name: [A", "name: A\ncohrt: {}", "name: A\ncharts: [{measures: [{success: mean}]}]"]
)
def test_a_file_with_a_mistake_is_mended_as_text(tab, edit, broken):
    client = edit(text=broken)
    text = labelled(tab, "Dashboard as YAML")
    expect(text).to_have_value(broken)
    text.fill("name: A\n\nfiltres: []")
    save(tab)
    expect(tab.locator(".mistake")).to_contain_text("Line 3: filtres: unknown key")
    text.fill(mended := "name:   A # mended\n")
    save(tab)
    expect(labelled(tab, "Name")).to_have_value("A")
    assert client.file.read_text() == mended
    forgive(tab, 422)


def test_an_outage_is_said_once_and_previews_recover_by_themselves(tab, edit):
    client = edit(CHART, CHART)
    tab.route("**/api/**", lambda route: route.abort())
    labelled(chart(tab, 1), "Group by").select_option("knob.mode")
    save(tab)
    expect(status(tab)).to_have_text("Not saved. The server does not answer.")
    assert tab.locator("main").inner_text().count("does not answer") == 1
    tab.unroute("**/api/**")
    expect(chart(tab, 1)).to_contain_text("2 groups")
    expect(status(tab)).to_have_text("Not saved")
    assert saved(tab, client)["charts"][0]["group_by"] == ["knob.mode"]
    tab.errors[:] = [error for error in tab.errors if "ERR_FAILED" not in error]


def test_a_slow_save_says_so_and_edits_made_meanwhile_stay_unsaved(tab, edit):
    client, held = edit(), []
    tab.route("**/dashboards/a?*", lambda route: held.append(route))
    labelled(tab, "Description").fill("sent")
    with tab.expect_request("**/dashboards/a?*"):
        save(tab)
    expect(status(tab)).to_have_text("Saving…")
    labelled(tab, "Description").fill("typed meanwhile")
    held.pop().continue_()
    expect(status(tab)).to_have_text("Unsaved changes")
    assert client.get(f"{ROOT}/a").json()["description"] == "sent"


def test_the_link_to_the_published_page_appears_once_there_is_one(tab, edit, publish):
    client = edit()
    expect(tab.get_by_role("link", name="Published page")).to_be_hidden()
    publish(client.project)
    expect(tab.get_by_role("link", name="Published page")).to_be_visible()


@pytest.mark.parametrize(("old", "new"), [("成功率", "費用"), ("C++", "C#")])
def test_a_new_dashboard_never_gets_a_deleted_ones_page(serve, stored_project, publish, old, new):
    client = serve(stored_project)
    first = client.post(ROOT, json={"name": old}).json()
    publish(stored_project)
    client.delete(f"{ROOT}/{first['id']}")
    second = client.post(ROOT, json={"name": new}).json()
    assert (second["id"] != first["id"], second["page"]) == (True, None)
    assert client.post(ROOT, json={"name": old}).json()["id"] == first["id"]
    publish(stored_project)
    page = client.get(f"{ROOT}/{second['id']}").json()["page"]
    assert json.loads(client.get(page.replace("index.html", "report.json")).text)["name"] == new

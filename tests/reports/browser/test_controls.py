"""Each control changes the page and the URL, so that Back, reload and a pasted link all work."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from reports import formats
from reports.pages.feature_names import key_of
from reports.site import SiteInfo, render_site
from tests.reports.made import even_test, troubled_health, write_site
from tests.support.browser import downloaded, settle

pytestmark = pytest.mark.slow

FEATURE, EXPERIMENT = "features/support-chat/index.html", "experiments/bug-fixes/index.html"


@pytest.fixture
def visit(tab, demo_url):
    def go(path):
        tab.goto(f"{demo_url}/{path}")
        settle(tab)

    return go


def shown(tab):
    settle(tab)
    return tab.locator("main").inner_text()


def kept_in_the_url(tab, act):
    """Does it, checks reload, Back and Forward, and returns the page's text."""
    before = shown(tab)
    act()
    after = shown(tab)
    assert after != before
    tab.go_back()
    assert shown(tab) == before
    tab.go_forward()
    assert shown(tab) == after
    tab.reload()
    assert shown(tab) == after
    return after


def point_at_the_end(within):
    area = within.locator("[data-points]")
    area.hover(position={"x": area.bounding_box()["width"] - 1, "y": 20})


def test_tabs(tab, visit):
    visit(FEATURE)
    assert "Requests by status" in kept_in_the_url(tab, tab.locator("#tab-monitoring").click)
    assert "Every saved split" in kept_in_the_url(tab, tab.locator("#tab-routing").click)
    expect(tab.locator(".tabs [aria-current]")).to_have_text("Routing")
    assert "not the latest test" in kept_in_the_url(tab, tab.get_by_role("link", name="See its results").last.click)


def test_every_test_and_baseline_shows_the_figures_of_the_report(tab, visit, feature):
    visit(FEATURE)
    for results in feature.tests:
        tab.locator("#test").select_option(key_of(results))
        assert formats.count(sum(results.users.values()), "user") in shown(tab)
        for baseline, cells in results.metrics["resolved"].other_baselines.items():
            text = kept_in_the_url(tab, lambda name=baseline: tab.locator("#baseline").select_option(name))
            assert formats.change(cells[results.baseline].change) in text


def test_a_copied_link_names_the_test_that_it_shows(tab, visit, feature):
    visit(FEATURE)
    assert tab.url.endswith(f"?test={key_of(feature.latest)}")
    tab.locator("#test").select_option(key_of(feature.tests[0]))
    kept_in_the_url(tab, tab.get_by_role("link", name="See the latest").click)
    expect(tab.locator("#test")).to_have_value(key_of(feature.latest))


def test_both_graphs_end_on_the_figures_of_the_table(tab, visit):
    visit(FEATURE)
    metric = tab.locator(".metric").first
    row = metric.locator(".ranges tbody tr").last
    change, value = row.locator(".change b").inner_text(), row.locator(".value").inner_text()
    for act, figure in (
        (metric.get_by_text("Show graph"), change),
        (metric.get_by_role("button", name="Value"), value),
    ):
        kept_in_the_url(tab, act.click)
        point_at_the_end(metric)
        expect(tab.get_by_role("tooltip")).to_contain_text(figure)
    assert "Each variant’s value" not in kept_in_the_url(tab, metric.get_by_text("Show graph").click)


def test_a_chart_has_a_tooltip_a_table_and_a_csv(tab, visit, feature):
    visit(f"{FEATURE}?graph.resolved=value")
    last = [feature.latest.metrics["resolved"].variants["current"].value, feature.latest.users["current"]]
    for figure, value, unit in zip(tab.locator("#results .figure").all(), last, ["share", "number"], strict=True):
        point_at_the_end(figure)
        expect(tab.get_by_role("tooltip")).to_contain_text(formats.number(value, unit))
        figure.get_by_text("Table").click()
        expect(figure.locator("tbody tr").last).to_contain_text(formats.number(value, unit))
        head, *rows = downloaded(tab, figure.locator(".scroller").get_attribute("aria-label"))
        assert float(rows[-1][head.index("current")]) == value


def test_checks_and_segments_unfold(tab, visit):
    visit(FEATURE)
    assert "Assignment ratio" in kept_in_the_url(tab, tab.locator("#checks summary").click)
    assert "Ranges are widened" in kept_in_the_url(tab, tab.get_by_role("heading", name="Segments").click)
    kept_in_the_url(tab, lambda: tab.locator("#segment-metric").select_option("rating"))


def test_monitoring_offers_every_metric_and_all_time(tab, visit, feature):
    visit(f"{FEATURE}?tab=monitoring")
    text = kept_in_the_url(tab, lambda: tab.locator("#monitoring-period").select_option("all"))
    assert formats.count(feature.all_time.monitoring["current"].requests) in text
    for basis in (basis for basis in feature.bases if basis.kind == "metric"):
        tab.locator("#basis").select_option(basis.key)
        assert f"{basis.label} by variant" in shown(tab)
        head, *_, total = downloaded(tab, f"{basis.label} over the whole period")
        assert float(total[head.index("current")]) == feature.all_time.monitoring["current"].bases[basis.key]
    assert "Weight" in kept_in_the_url(tab, lambda: tab.locator("#basis").select_option(label="Engaged"))


def test_monitoring_shows_up_to_five_chosen_variants(tab, tmp_path):
    report = even_test(tmp_path, users=50, **{f"model-{number}": {} for number in range(7)})
    site = write_site(tmp_path / "site", render_site([report], SiteInfo()))
    tab.goto((site / "features/chat/index.html").as_uri() + "?tab=monitoring")
    settle(tab)
    lines, spare = (
        tab.locator("#monitoring .plot").first.locator(".line:not([hidden], .pale)"),
        tab.locator(".choices input:not(:checked)").first,
    )
    expect(lines).to_have_count(5)
    expect(spare).to_be_disabled()
    box = tab.locator(".choices input").first
    kept_in_the_url(tab, box.click)
    expect(lines).to_have_count(4)
    expect(tab.locator(".tiles > :visible")).to_have_count(4)
    assert box.input_value() not in tab.locator("#monitoring table:visible").first.inner_text()
    kept_in_the_url(tab, tab.locator(".choices input").last.click)
    expect(lines).to_have_count(5)


def test_a_link_with_unknown_choices_shows_the_defaults(tab, visit):
    visit(FEATURE)
    default = shown(tab)
    visit(f"{FEATURE}?tab=nope&baseline=__proto__")
    assert shown(tab) == default


def test_the_keyboard_keeps_its_place_and_gets_terms_explained(tab, visit):
    visit(f"{FEATURE}?tab=monitoring")
    tab.locator("#basis").focus()
    tab.keyboard.press("ArrowDown")
    settle(tab)
    expect(tab.locator("#basis")).to_be_focused()
    visit(FEATURE)
    tab.get_by_role("link", name="likely range").first.focus()
    expect(tab.get_by_role("tooltip")).to_contain_text("95 times in 100")
    tab.keyboard.press("Escape")
    expect(tab.get_by_role("tooltip")).to_have_count(0)


def test_a_view_whose_file_is_gone_says_to_reload_and_shows_no_other_views_figures(tab, visit):
    visit(FEATURE)
    tab.route("**/data/*.js", lambda route: route.fulfill(status=404))
    tab.locator("#test").select_option(index=1)
    text = shown(tab)
    assert "Reload the page" in text
    assert "Resolved" not in text
    tab.errors.clear()


def test_print_is_light_and_leaves_out_the_navigation(tab, visit):
    visit(FEATURE)
    tab.emulate_media(media="print", color_scheme="dark")
    expect(tab.locator("html")).to_have_css("background-color", "rgb(255, 255, 255)")
    expect(tab.get_by_role("navigation", name="Site")).to_be_hidden()


@pytest.mark.parametrize(("hours_ago", "stopped"), [(1, False), (3, True)])
def test_a_banner_appears_once_the_next_run_is_overdue(tab, tmp_path, experiment, hours_ago, stopped):
    health = troubled_health(datetime.now(UTC) - timedelta(hours=hours_ago))
    site = write_site(tmp_path, render_site([experiment], SiteInfo(), health))
    tab.goto((site / EXPERIMENT).as_uri())
    expect(tab.get_by_text("Updates have stopped")).to_be_visible(visible=stopped)
    expect(tab.get_by_text(formats.minute(health.checked_at, UTC))).to_be_visible(visible=stopped)

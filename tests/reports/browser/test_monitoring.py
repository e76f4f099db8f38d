"""Monitoring, as an on-call engineer uses it."""

import re

import pytest
from playwright.sync_api import expect

from tests.reports.made import published
from tests.reports.outage import FAILED_NODE, outage_project
from tests.support.browser import PHONE, downloaded, served, settle

pytestmark = pytest.mark.slow

PAGE = "features/chat/index.html?tab=monitoring"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with served(published(outage_project(tmp_path_factory.mktemp("outage")))) as root:
        yield f"{root}/{PAGE}"


@pytest.fixture(scope="module")
def after_a_new_split(tmp_path_factory):
    with served(published(outage_project(tmp_path_factory.mktemp("split"), splits=(0, 15)))) as root:
        yield f"{root}/{PAGE}"


@pytest.fixture
def page(tab, address):
    visit(tab, address)
    return tab


def visit(tab, address):
    tab.goto(address)
    settle(tab)


def chart(tab, title):
    return tab.locator(".figure", has=tab.get_by_role("img", name=f"Chart: {title}", exact=True))


def untick(tab, *names):
    for name in names:
        tab.get_by_role("checkbox", name=name, exact=True).click()
        settle(tab)


def shown_cells(table):
    return table.evaluate(
        """(table) => [...table.rows].filter((row) => row.checkVisibility())
            .map((row) => [...row.cells].filter((cell) => cell.checkVisibility()).map((cell) => cell.textContent))"""
    )


def test_an_outage_is_named_by_node_and_day_though_another_node_fails_more_over_the_period(page):
    (alert,) = page.locator("#monitoring .notice.bad").all_inner_texts()
    assert f"“{FAILED_NODE}”: 12 Mar 2024." in alert
    expect(page.locator("tr.group", has=page.locator(".chip"))).to_contain_text(FAILED_NODE)
    area = chart(page, "Error rate by node").locator("[data-points]")
    area.hover(position={"x": area.bounding_box()["width"] * 11 / 21, "y": 50})
    expect(page.get_by_role("tooltip")).to_have_text(re.compile(rf"^12 Mar 2024.*{FAILED_NODE}5\d\.\d+%"))


def test_an_outage_just_before_the_current_period_is_still_found(tab, after_a_new_split):
    visit(tab, after_a_new_split)
    expect(tab.locator("#monitoring .notice.bad")).to_contain_text("12 Mar 2024")
    tab.get_by_role("link", name="see All time").click()
    expect(tab.locator("tr.group .chip")).to_contain_text("12 Mar 2024")


def test_a_heavy_period_loads_when_its_tab_is_opened(tab, tmp_path, monkeypatch):
    monkeypatch.setattr("reports.pages.feature_monitoring._MOST_INLINE_POINTS", 0)
    with served(published(outage_project(tmp_path))) as root:
        visit(tab, f"{root}/features/chat/index.html")
        expect(tab.locator("#monitoring .figure")).to_have_count(0)
        visit(tab, f"{root}/{PAGE}")
        expect(chart(tab, "Error rate by node")).to_be_visible()
        untick(tab, "small")
        assert "small" not in downloaded(tab, "Error rate by variant")[0]


def test_errors_cost_and_latency_each_have_charts_by_variant_and_node_in_their_own_section(page):
    for section, figure in (("Errors", "Error rate"), ("Cost", "Cost per request"), ("Latency", "Mean latency")):
        charts = page.locator("#monitoring .stack:has(> .section-head)", has=page.get_by_role("heading", name=section))
        names = charts.locator(".plot").evaluate_all("plots => plots.map(plot => plot.ariaLabel)")
        assert names == [f"Chart: {figure} by variant", f"Chart: {figure} by node"]


def test_crossing_lines_are_named_and_only_while_both_are_ticked(page):
    note = page.locator(".crossing:visible")
    expect(note).to_contain_text("new and old cross")
    untick(page, "old")
    expect(note).to_contain_text("new and small cross")
    untick(page, "new")
    expect(note).to_have_count(0)


def test_the_axis_fits_the_variants_that_are_ticked(page):
    costs = chart(page, "Cost per request by variant")
    untick(page, "old", "new")
    expect(costs.locator("g:not([hidden]) text").last).to_have_text("$0.00015")
    area, line = (costs.locator(part).first.bounding_box() for part in (".backdrop", ".line:not([hidden])"))
    assert area["y"] < line["y"] < area["y"] + area["height"] / 2


def test_a_charts_csv_has_the_projects_days_and_the_ticked_series(page):
    untick(page, "small", "plan")
    assert downloaded(page, "Error rate by variant")[0] == ["Day", "new", "old"]
    head, *rows = downloaded(page, "Error rate by node")
    assert head == ["Day", "answer", FAILED_NODE]
    assert max(rows, key=lambda row: float(row[2]))[0] == "2024-03-12"


def test_every_table_has_a_csv_with_the_figures_that_it_shows(page):
    untick(page, "small", "plan")
    page.locator("#monitoring details").evaluate_all("folds => folds.forEach(fold => fold.open = true)")
    tables = page.locator("#monitoring .scroller").all()
    assert len(tables) == page.locator("#monitoring table").count() > 10
    for table in tables:
        title = table.get_attribute("aria-label")
        _, *saved = downloaded(page, title)
        shown = [row for row in shown_cells(table.locator("table"))[1:] if len(row) > 1]
        assert len(saved) == len(shown), title
        for cells, values in zip(shown, saved, strict=True):
            printed = re.findall(r"([\d,]+(?:\.(\d+))?)(%?)", " ".join(cells[1:]))
            figures = [float(value) for value in values if re.fullmatch(r"[\d.]+(e-\d+)?", value)]
            for (text, decimals, percent), value in zip(printed, figures, strict=True):
                gap = abs(float(text.replace(",", "")) - value * (100 if percent else 1))
                assert gap <= 0.51 * 10 ** -len(decimals), (title, cells, values)


def test_a_copied_link_keeps_its_period_after_a_new_split(page, after_a_new_split):
    query = page.url.partition("?")[2]
    visit(page, f"{after_a_new_split.partition('?')[0]}?{query}")
    expect(page.locator("#monitoring-period option:checked")).to_contain_text("1 Mar")
    expect(page.get_by_text("This period has ended")).to_be_visible()


def test_a_link_to_a_period_that_is_gone_says_so(page, address):
    visit(page, f"{address}&period=2020-01-01T000000Z")
    expect(page.get_by_text("is not in the report")).to_be_visible()
    page.locator("#monitoring-period").select_option("all")
    expect(page.get_by_text("is not in the report")).to_have_count(0)


def test_all_time_does_not_leak_into_results(page):
    page.locator("#monitoring-period").select_option("all")
    for name in ("results", "monitoring"):
        page.locator(f"#tab-{name}").click()
        expect(page.get_by_text("is not in the report")).to_have_count(0)
    expect(page.locator("#monitoring-period")).to_have_value("all")


def test_the_menu_offers_each_figure_once(page):
    assert page.locator("#basis option").all_inner_texts() == ["Resolved", "Latency", "Engaged", "“shared” events"]


def test_what_the_log_lacks_is_not_measured_and_never_zero(tab, tmp_path):
    site = published(outage_project(tmp_path, dropped=("status", "cost_usd")))
    visit(tab, f"{site.as_uri()}/{PAGE}")
    expect(tab.locator(".tiles dl").first).to_contain_text(re.compile(r"Error rate\s*not measured"))
    expect(tab.locator("#monitoring").get_by_text("Not measured.", exact=True)).to_have_count(2)
    assert downloaded(tab, "Requests over the whole period")[1][3] == downloaded(tab, "Runs")[1][2] == ""


def test_on_a_phone_names_and_headings_stay_in_view_while_a_table_scrolls(tab, address):
    tab.set_viewport_size(PHONE)
    visit(tab, address)
    on_top = """(cell) => {
      const { left, top, height } = cell.getBoundingClientRect();
      return cell.contains(document.elementFromPoint(left + 4, top + height / 2));
    }"""
    by_node = chart(tab, "Error rate by node")
    by_node.get_by_text("Table").click()
    for scroller, cell in (
        (tab.locator(".scroller:has([data-group])"), ".group bdi"),
        (by_node.locator(".scroller"), "thead th"),
    ):
        scroller.locator(cell).first.evaluate("(cell) => cell.scrollIntoView({block: 'center'})")
        scroller.evaluate("(box) => box.scrollTo(500, 110)")
        assert scroller.locator(cell).first.evaluate(on_top), cell
    assert by_node.locator("text").first.bounding_box()["height"] > 10

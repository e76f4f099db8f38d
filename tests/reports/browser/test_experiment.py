"""A card experiment's page, as its readers use it."""

import csv
import io
import re

import pytest
from playwright.sync_api import expect

from reports.site import SiteInfo, render_site
from tests.cards.boards import board_of
from tests.reports.made import write_site
from tests.support.browser import PHONE, scrolls_sideways, serious_violations, served, settle

pytestmark = pytest.mark.slow

DEAREST = "=1+1 & <b>#dear</b>"


@pytest.fixture(scope="module")
def report():
    board = board_of(large=(40, 36, 9), medium=(40, 35, 4), small=(40, 8, 1))
    for place, card in enumerate(board.rows["cards"]):
        card |= {"title": f"Fix a timeout in the export of report {place}", "url": f"https://board.test/{place}"}
    board.cards("medium", [2], merged=False, column="in_review")
    return board.run(DEAREST, "small", at=0.5, switched_from="large", cost_usd=500).report()


@pytest.fixture(scope="module")
def address(report, tmp_path_factory):
    with served(write_site(tmp_path_factory.mktemp("site"), render_site([report], SiteInfo()))) as root:
        yield f"{root}/experiments/test/index.html"


@pytest.fixture
def visit(tab, address):
    def go(query=""):
        tab.goto(address + query)
        settle(tab)

    return go


def click(tab, locator):
    locator.click()
    settle(tab)


def downloaded(tab, title):
    with tab.expect_download() as download:
        tab.get_by_label(f"CSV of {title}", exact=True).click()
    return list(csv.reader(io.StringIO(download.value.path().read_text(encoding="utf-8-sig"))))


def cells(table):
    return table.evaluate(
        "(table) => [...table.rows].map((row) => [...row.cells].map((cell) => cell.textContent.trim()))"
    )


def is_printed_as(value, text):
    """Says whether a CSV's cell is what the page shows, but for units and rounding."""
    if not (figure := re.fullmatch(r"\$?([\d,]+(?:\.(\d+))?)(%?)", text)):
        return value.removeprefix("'") == text.replace("—", "")
    scaled = float(value) * (100 if figure[3] else 1)
    return abs(scaled - float(figure[1].replace(",", ""))) <= 0.51 * 10 ** -len(figure[2] or "")


def assert_csv_is_the_table(tab, title):
    rows, shown = downloaded(tab, title), cells(tab.get_by_role("group", name=title, exact=True).locator("table"))
    assert len(rows) == len(shown) > 1
    for row, texts in zip(rows, shown, strict=True):
        assert all(is_printed_as(*pair) for pair in zip(row, texts, strict=True)), (row, texts)


def test_the_answer_stays_while_the_comparison_and_the_analysis_follow_the_pair(tab, visit, report):
    visit()
    expect(tab.locator("#pair")).to_have_value("~".join(report.answer.deciding_pair))
    for place, pair in reversed(list(enumerate(report.pairs))):
        click(tab, tab.locator("#tab-comparison"))
        tab.locator("#pair").select_option(index=place)
        expect(tab.locator(".pair-answer")).to_contain_text(pair.answer.headline)
        expect(tab.locator(".headline")).to_have_text(report.answer.headline)
        assert " minus ".join(reversed(pair.variants)) in {row[2] for row in downloaded(tab, "Metrics")}
        click(tab, tab.get_by_role("link", name="Read the analysis"))
        tab.reload()
        expect(tab.locator("#analysis")).to_contain_text("Between {} and {}".format(*pair.variants))
        expect(tab.locator("#analysis")).to_contain_text(report.answer.recommendation)


def test_every_table_has_a_csv_that_equals_it(tab, visit):
    visit()
    for title in ("Variants", "Unfinished cards", "Left-out cards"):
        assert_csv_is_the_table(tab, title)
    rates = [row for row in downloaded(tab, "Metrics") if row[0] == "Merge rate"]
    for row, texts in zip(rates[:3], cells(tab.get_by_role("table", name="Merge rate"))[1:], strict=True):
        assert all(map(is_printed_as, (row[2], row[6], *row[3:6]), (*texts[:3], *texts[3].split(" to "))))
    visit("?tab=cards&filter=variant:small&cards-sort=-1")
    tab.get_by_label("Search").fill("merged")
    expect(tab.get_by_text("Cards 1 to 8 of 8")).to_be_visible()
    assert_csv_is_the_table(tab, "Cards")


def test_the_dearest_card_is_found_by_sorting_and_from_the_analysis(tab, visit):
    rows = tab.locator("#cards tbody tr")
    visit("?tab=cards")
    click(tab, tab.get_by_role("button", name="Cost"))
    expect(rows.first).to_contain_text(DEAREST)
    click(tab, tab.get_by_role("button", name="medium (41)"))
    expect(rows.first).to_contain_text("$4.40")
    click(tab, tab.locator("#tab-analysis"))
    expect(tab.locator("#analysis li", has_text=DEAREST)).to_contain_text("Left out of the figures")
    click(tab, tab.get_by_role("link", name=DEAREST))
    expect(rows).to_have_count(1)
    assert_csv_is_the_table(tab, "Cards")


def test_the_count_of_left_out_cards_leads_to_them(tab, visit):
    visit("?cards-search=timeout")
    click(tab, tab.get_by_role("link", name="1 card left out"))
    expect(tab.locator("#cards tbody tr")).to_contain_text(["Switched variant"])


def test_on_a_phone_next_leads_to_the_top_of_the_new_page_with_its_costs_in_view(tab, visit):
    tab.set_viewport_size(PHONE)
    visit("?tab=cards")
    click(tab, tab.get_by_role("button", name="Next"))
    expect(tab.get_by_text("Cards 26 to 50 of 122")).to_be_attached()
    expect(tab.locator("#cards tbody tr").first.locator("td").first).to_be_in_viewport(ratio=1)


def test_the_keyboard_keeps_its_place_on_the_last_page(tab, visit):
    visit("?tab=cards&cards-page=4")
    tab.get_by_role("button", name="Next").focus()
    tab.keyboard.press("Enter")
    expect(tab.get_by_text("Cards 101 to 122 of 122")).to_be_attached()
    expect(tab.locator(".pager :focus")).to_be_enabled()


@pytest.mark.parametrize("name", ["comparison", "cards", "analysis"])
def test_each_tab_fits_a_phone_and_is_accessible(tab, visit, name):
    tab.set_viewport_size(PHONE)
    visit(f"?tab={name}")
    assert not scrolls_sideways(tab)
    assert serious_violations(tab) == []

"""Every page of the demo, and of a project with hostile names, in every state that one control can reach."""

import csv
import io
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from reports.kinds import KINDS
from tests.reports.made import HOSTILE, START, published, split, traffic, traffic_project
from tests.support.browser import DESKTOP, PHONE, downloaded, scrolls_sideways, serious_violations, served, settle

pytestmark = pytest.mark.slow

_OPEN_FOLDS = """async () => {
  for (const fold of document.querySelectorAll("details[data-param]:not([open])")) {
    if (fold.checkVisibility()) fold.firstElementChild.click();
  }
  await readout.refresh();
  for (const fold of document.querySelectorAll("details:not([data-param])")) fold.open = true;
}"""
# axe takes time for every cell, and a chart's table repeats one row's markup.
_SKIP_REPEATS = """(skip) => {
  for (const row of document.querySelectorAll(".figure tbody tr:nth-child(n+3)")) row.hidden = skip;
}"""
_RULES_OF_LOOKS = ["color-contrast", "link-in-text-block", "scrollable-region-focusable"]
# Chips that leave their cell, or lie over other text or a range's bar.
_MISPLACED_CHIPS = """(chips) => chips.filter((chip) => {
  const box = chip.getBoundingClientRect();
  const covers = (other) => [...other.getClientRects()].some((own) =>
    Math.min(box.right, own.right) - Math.max(box.left, own.left) > 1 &&
    Math.min(box.bottom, own.bottom) - Math.max(box.top, own.top) > 1);
  const neighbours = chip.closest("td")?.closest(".ranges tr")?.querySelectorAll("b, small, .bar, bdi") ?? [];
  return box.right > chip.parentElement.getBoundingClientRect().right + 1 || [...neighbours].some(covers);
}).map((chip) => chip.textContent)"""
_TABLES_WITH_NO_CSV = """(tables) => tables
  .filter((table) => !table.closest(".with-csv, .figure, .data-table, section:not(.panel)")?.querySelector(".csv"))
  .map((table) => table.closest("[aria-label]").ariaLabel)"""
# Sentences run together, raw markup, and values that were not printed for people.
_SLIPS = re.compile(r".{0,30}(?:[a-z%)][.:][A-Z][a-z]|`|\b(?:nan|NaN|inf|null|undefined)\b|\de-\d|\.\d{7}).{0,30}")
_SECTIONS = ["", *(kind.folder for kind in KINDS.values()), "changes", "health", "guide"]
_ADDRESSES = (
    "() => [...document.querySelectorAll('[href], [src]')].map((each) => [each.tagName, each.href ?? each.src])"
)


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    name = HOSTILE[0]
    variants = {each: {"node": each, "plans": HOSTILE[:2], "copy": 0.2 + n / 8} for n, each in enumerate(HOSTILE)}
    cards = [(f"{HOSTILE[1]}{number}", HOSTILE[number % 4]) for number in range(24)]
    run = {"time": START, "experiment": HOSTILE[2], "cost_usd": 1.0, "status": "succeeded", "model": name}
    files = traffic(variants, users=400, feature=name) | {
        "runs.jsonl": [run | {"run_id": card, "card_id": card, "variant": variant} for card, variant in cards],
        "cards.jsonl": [
            {"card_id": card, "column": each, "title": each, "url": "javascript:1"} for card, each in cards
        ],
        "card_events.jsonl": [
            {"card_id": card, "time": START, "kind": "moved", "reason": "merged"} for card, _ in cards
        ],
    }
    metrics = {each: {"conversion": "copy"} for each in HOSTILE[1:]}
    routing = split(0, dict.fromkeys(HOSTILE, 1), feature=name)
    return published(traffic_project(tmp_path_factory.mktemp("hostile"), files, routing, metrics, name, title=name))


def views(tab, site, address, unfold=True, pattern="**/index.html"):
    """Visits each tab of each page."""
    pages = sorted(site.glob(pattern))
    assert pages, pattern
    for page in pages:
        tab.goto(f"{address}/{page.relative_to(site).as_posix()}")
        for link in tab.locator(".tabs a").all() or [None]:
            if link:
                link.click()
            settle(tab)
            if unfold:
                tab.evaluate(_OPEN_FOLDS)
            yield tab.url


@pytest.mark.parametrize("section", _SECTIONS)
def test_every_page_reads_well_and_is_accessible_wide_and_narrow(tab, demo, demo_url, section):
    """Each view is checked whole on a desktop, and then for what can differ on a phone in the dark."""
    faults = []
    for view in views(tab, demo, demo_url, pattern=f"{section}/**/index.html" if section else "index.html"):
        found = [*_SLIPS.findall(tab.locator("main").inner_text())]
        found += [f"no CSV: {name}" for name in tab.locator("main table:visible").evaluate_all(_TABLES_WITH_NO_CSV)]
        for size, scheme, rules in (DESKTOP, "light", None), (PHONE, "dark", _RULES_OF_LOOKS):
            tab.set_viewport_size(size)
            tab.emulate_media(color_scheme=scheme)
            settle(tab)
            found += ["scrolls sideways"] * scrolls_sideways(tab)
            found += [f"misplaced: {text}" for text in tab.locator(".chip:visible").evaluate_all(_MISPLACED_CHIPS)]
            tab.evaluate(_SKIP_REPEATS, True)
            found += serious_violations(tab, rules)
            tab.evaluate(_SKIP_REPEATS, False)
        faults += [f"{view}: {fault}" for fault in dict.fromkeys(found)]
    assert not faults, "\n".join(faults)


def test_from_a_folder_every_link_leads_somewhere_and_a_phone_loads_nothing_more_for_a_first_view(tab, demo):
    loaded, links = [], set()
    tab.set_viewport_size(PHONE)
    tab.on("request", lambda request: loaded.append(request.url))
    for view in views(tab, demo, demo.as_uri(), unfold=False):
        assert tab.locator(".plot:visible:not(:has(svg))").count() == 0, view
        links |= {address for _, address in tab.evaluate(_ADDRESSES) if address.startswith("file:")}
    assert [url for url in loaded if "/static/vega" in url or "/data/" in url] == [], "a first view needs neither"
    assert all(url.startswith(demo.as_uri()) for url in loaded)
    assert len(links) > 40
    for link in map(urlsplit, links):
        target = Path(unquote(link.path))
        assert target.is_file(), link
        assert not link.fragment or f'id="{link.fragment}"' in target.read_text("utf-8"), link


def test_with_scripts_off_the_default_view_and_every_tab_read(chromium, demo_url):
    with chromium.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"{demo_url}/features/support-chat/index.html")
        for part in ("#results .headline", "#results .bar", "#results .plot svg", "#monitoring .plot svg", ".splits"):
            assert page.locator(part).first.is_visible(), part
        assert page.locator("select:visible, button:visible").count() == 0


def test_hostile_names_stay_text_and_fit_a_phone(tab, hostile):
    tab.set_viewport_size(PHONE)
    shown = ""
    with served(hostile) as address:
        for view in views(tab, hostile, address):
            assert tab.locator("main img, main script, [href^='javascript']").count() == 0, view
            assert not scrolls_sideways(tab), view
            shown += tab.locator("main").inner_text()
    assert all(name in shown for name in HOSTILE)


def test_hostile_names_can_be_chosen_and_cannot_become_formulas(tab, hostile):
    (page,) = hostile.glob("features/*/index.html")
    tab.goto(page.as_uri())
    for name in HOSTILE:
        tab.locator("#baseline").select_option(name)
        tab.reload()
        settle(tab)
        assert tab.locator("#results .ranges tbody th").first.inner_text() == name
    tab.locator("#tab-monitoring").click()
    cells = [cell for row in downloaded(tab, "Requests over the whole period") for cell in row]
    assert {HOSTILE[0], HOSTILE[1], f"'{HOSTILE[2]}"} <= set(cells)
    cells += [cell for file in hostile.rglob("*.csv") for row in rows_of(file) for cell in row]
    assert not [cell for cell in cells if cell.startswith("=")]


def rows_of(file):
    return csv.reader(io.StringIO(file.read_text("utf-8-sig")))

"""The page and its table of tasks, in a real browser."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest

from reports.charts.figure import NARROW, WIDE
from reports.charts.frontier import frontier_plot
from reports.site import SiteInfo, render_site
from tests.evaluations.trials import close_models, evaluate, rows, solves
from tests.support.browser import PHONE, chromium, scrolls_sideways, serious_violations, served, settle, tab  # noqa: F401
from tests.support.projects import write_files

HOSTILE = '=1+1,"<img src=x>é'


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    variants = [*close_models(), rows(HOSTILE, solves(100, 400), 0.01, group=[HOSTILE, "plain"] * 200)]
    report = evaluate(*variants, cluster=False, hypothesis="Small is enough.", link="https://example.com/1")
    folder = tmp_path_factory.mktemp("site")
    write_files(folder, render_site([report], SiteInfo()))
    with served(folder) as root:
        yield f"{root}/evaluations/bench/index.html"


@pytest.fixture
def page(tab, address):  # noqa: F811
    tab.goto(address)
    settle(tab)
    return tab


def shown(page):
    settle(page)
    return page.locator("#tasks tbody th").all_inner_texts()


def downloaded(page):
    with page.expect_download() as download:
        page.click("#tasks a.csv")
    return Path(download.value.path()).read_bytes()


@pytest.mark.slow
def test_a_pair_leads_to_the_tasks_that_each_won_and_the_csv_has_just_those(page):
    page.click("#tab-pairs")
    page.locator("#pairs").get_by_text("See which").first.click()
    first = shown(page)
    assert len(first) == 25
    page.click("#tasks .pager [value=last]")
    names = first + shown(page)
    assert sorted(names) == [f"t{task:05}" for task in range(250, 280)]
    head, *lines = csv.reader(io.StringIO(downloaded(page).decode("utf-8-sig")))
    assert (head[-1], [line[0] for line in lines]) == (f"'{HOSTILE}", names)
    assert {line[1] for line in lines} == {f"'{HOSTILE}", "plain"}


@pytest.mark.slow
def test_tasks_are_sorted_and_searched_and_the_address_keeps_it(page):
    page.click("#tab-tasks")
    everything = downloaded(page)
    for _ in range(2):  # the largest first, and then the smallest; those that it did not run stay last
        page.click("#tasks th:last-child button")
        settle(page)
    assert shown(page)[0] == "t00100"
    page.fill("#tasks-search", "PLAIN t0039")
    assert shown(page) == ["t00391", "t00393", "t00395", "t00397", "t00399"]
    page.reload()
    assert len(shown(page)) == 5
    page.fill("#tasks-search", "nothing")
    assert (shown(page), page.inner_text("#tasks [role=status]")) == ([], "No tasks match")
    page.evaluate("choose({}, 'tasks-search tasks-sort')")
    assert downloaded(page) == everything


@pytest.mark.slow
@pytest.mark.parametrize("view", ["results", "pairs", "tasks"])
def test_each_view_fits_a_phone_and_is_accessible(page, view):
    page.set_viewport_size(PHONE)
    page.click(f"#tab-{view}")
    settle(page)
    assert not scrolls_sideways(page)
    assert serious_violations(page) == []


@pytest.mark.parametrize("width", [WIDE, NARROW])
def test_cost_is_on_a_log_axis_and_the_frontier_is_labelled(width):
    report = evaluate(
        *(rows(f"model-{n}", solves(20 * n + 20, 100), 10.0 ** -(3 - n)) for n in range(4)),
        rows("poor", solves(5, 100), 1.0),
    )
    plot = frontier_plot(report, width)
    steps = np.diff(sorted(point.x for point in plot.points if point.on_frontier))
    assert steps == pytest.approx([steps[0]] * 3, abs=0.2)
    assert {text for _, text, _, _ in plot.labels} == set(report.variants)

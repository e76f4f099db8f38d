import json
from datetime import UTC

import numpy as np
import polars as pl
import pytest

from pipeline.publish.diff.field_diff import FieldDiff
from pipeline.publish.diff.spend import compare_spend
from reports.models.spend import SpendReport
from reports.page import Page, SiteInfo
from reports.pages.spend import render, summarise
from tests.spend.logs import calls, report_of, steady
from tests.spend.test_changes import during, traffic

HOSTILE = '<img src=x onerror="alert(1)">'


@pytest.fixture(scope="module")
def regressed():
    return report_of(traffic(cost=during(21, 99, 3, node="plan")).with_columns(feature=pl.lit(HOSTILE)))


def html_of(report):
    published = SpendReport.model_validate_json(report.to_json())
    return render(published, Page(SiteInfo(), "spend/index.html"))["spend/index.html"].decode()


def changes_between(old, new):
    diff = FieldDiff(json.loads(old.to_json()), json.loads(new.to_json()), "Spend", "spend/index.html", [])
    compare_spend(diff, UTC)
    return [each.change for each in diff.found if each.change.kind == "shift"]


def test_home_gets_the_spend_and_the_recent_change(regressed):
    summary = summarise(regressed)
    assert "in the 7 days to 28 Jun 2026" in summary.answer
    assert [highlight.label for highlight in summary.highlights][1] == "Projected for June 2026"
    [news] = summary.news
    assert all(part in news for part in ("cost per request rose", "22 Jun 2026", "the node plan", "more a month"))
    assert (summary.tone, summary.status) == ("warn", "1 change for the worse")


def test_spend_with_unknown_costs_is_a_lower_bound():
    report = report_of(steady(3, 100, cost_usd=1.0), steady(3, 10, model="ours"))
    assert summarise(report).answer == "Spend was at least $300 from 1 Jun 2026 to 3 Jun 2026."


def test_the_webhook_hears_of_a_change_once_and_again_if_a_spike_lasts():
    rows = traffic(cost=during(24, 99, 3))
    end = rows["time"].min() + pl.lit(86_400_000_000, pl.Int64) * pl.col("days")
    before, first, second, third = (
        report_of(rows.with_columns(days=days).filter(pl.col("time") < end - 3e8)) for days in (24, 25, 26, 28)
    )
    [spike], [shift] = changes_between(before, first), changes_between(first, second)
    assert "too early to tell" in spike.text
    assert (shift.alarming, shift.sentence[:36]) == (True, "Spend › chat: cost per request rose ")
    assert changes_between(second, third) == []


@pytest.mark.slow
def test_names_stay_text(regressed):
    html = html_of(regressed)
    assert "&lt;img src=x" in html
    assert "<img src=x" not in html


@pytest.mark.slow
@pytest.mark.parametrize(
    ("requests", "runs", "says"),
    [
        ([calls([0.5], cost_usd=1.0)], [], "do not yet hold a whole day"),
        ([steady(20, model="ours")], [], "Spend is unknown"),
        ([steady(20, 100, cost_usd=0.0)], [], "Spend was $0"),
        ([steady(7, 100, cost_usd=0.0), steady(7, 100, start=7, cost_usd=1.0)], [], "against $0 in the 7 days before"),
        ([steady(2, cost_usd=1.0), steady(40, start=2, model="ours")], [], "is unknown: none of those calls"),
        (
            [],
            [calls([0, 3, 9], run_id=list("abc"), input_tokens=10**6, output_tokens=0)],
            "All of the spend is estimated",
        ),
    ],
)
def test_the_page_is_plain_about_thin_logs(requests, runs, says):
    assert says in html_of(report_of(*requests, runs=runs))


def test_a_feature_whose_costs_become_unknown_has_a_lower_bound_and_no_saving():
    search = steady(14, 10, feature="search", cost_usd=lambda when: np.where(when < 9, 1, np.nan))
    report = report_of(steady(14, 1000, cost_usd=1.0), search)
    assert [row.previous_usd for row in report.windows[0].features.values()] == [7000, None]
    assert "at least</span> $20" in html_of(report)


def test_a_projection_that_leaves_out_unknown_costs_is_a_lower_bound():
    report = report_of(steady(14, 100, cost_usd=1.0), steady(14, 100, feature="search"))
    assert summarise(report).highlights[1].value == "at least $3,000"

"""Logs that are missing for part of a day, or for one feature."""

import numpy as np
import pytest

from reports.spend_wording import headline
from tests.spend.logs import calls, report_of, steady


def without(logs, start, end):
    days = (logs["time"] - logs["time"][0]) / 86_400e6
    return logs.filter(~days.is_between(start, end, closed="left"))


def test_a_gap_of_some_hours_is_not_fewer_calls():
    report = report_of(without(steady(21, 240, cost_usd=1.0), 17.25, 17.75))
    week = report.windows[0]
    assert (week.change, week.drivers, report.days[17].partial, report.month.projected_usd) == (None, None, True, 7200)
    assert week.cautions[0].startswith("There are no logs for 18 Jun 2026 from about 06:00 to 18:00")
    assert "at least" in headline(report)


def test_nor_is_a_gap_in_the_week_before_more_calls():
    week = report_of(without(steady(14, 240, cost_usd=1.0), 2.5, 3.25)).windows[0]
    assert (week.change, week.gaps, len(week.cautions)) == (None, 0, 1)


def test_nor_is_a_day_that_one_feature_lacks():
    search = without(steady(21, 240, feature="search", cost_usd=1.0), 16, 17)
    week = report_of(steady(21, 240, cost_usd=1.0), search).windows[0]
    assert (week.change, week.cautions[0].partition(",")[0]) == (None, "There are no logs for search on 17 Jun 2026")


def test_a_change_that_a_gap_cannot_explain_is_still_given():
    logs = steady(14, 240, cost_usd=lambda when: np.where(when < 7, 1.0, 2.0))
    assert report_of(without(logs, 9.25, 9.5)).windows[0].change == pytest.approx(2 * 6.75 / 7 - 1, abs=0.01)


def office(draw, day):
    return draw.normal(13, 2.5, draw.poisson(600 if day % 7 < 5 else 15))


def one_developer(draw, day):
    return np.concatenate([start + draw.random(150) for start in draw.uniform(9, 18, draw.integers(1, 6))])


def sessions(draw, day):
    return draw.uniform(0, 24, draw.poisson(60)).repeat(15)


def holiday(draw, day):
    return draw.uniform(0, 24, draw.poisson(25 if day == 24 else 500))


def nightly_job(draw, day):
    return np.concatenate([draw.uniform(8, 20, 200), draw.integers(1, 4) + draw.random(2000)])


@pytest.mark.parametrize("hours_of", [office, one_developer, sessions, holiday, nightly_job])
def test_traffic_that_is_only_uneven_has_no_gap(hours_of):
    draw = np.random.default_rng(1)
    when = np.concatenate([day + hours_of(draw, day).clip(0, 23.9) / 24 for day in range(28)])
    assert report_of(calls(when, cost_usd=1.0)).windows[1].gaps == 0


@pytest.mark.parametrize(("days_off", "missing"), [((20,), 0), ((20, 21, 22, 23), 4)])
def test_a_day_off_is_not_missing_from_one_persons_logs_but_a_long_break_may_be(days_off, missing):
    sizes = np.random.default_rng(1).choice([20, 60, 200, 600], 28)
    logs = [steady(1, size, start=day, cost_usd=1.0) for day, size in enumerate(sizes) if day not in days_off]
    assert report_of(*logs).windows[1].missing_days == missing

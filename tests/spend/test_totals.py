import numpy as np
import polars as pl
import pytest
from pytest import approx

from pipeline.costs.groups import group_rows
from reports.pages.spend import summarise
from tests.spend.logs import PRICES, calls, day, report_of, steady

TOKENS = {"input_tokens": 1000, "output_tokens": 500}  # $0.002 on the small model


def test_no_rows_give_no_report():
    assert report_of() is None


def test_logged_estimated_and_unknown_costs_stay_apart():
    report = report_of(
        steady(1, 10, cost_usd=1.0),
        steady(1, 10, feature="search", **TOKENS),
        steady(1, 5, feature="draft", model="ours", **TOKENS),
        steady(1, 3, feature="draft", model=None, status="timeout"),
    )
    assert (report.total_usd, report.totals.estimated_usd) == approx((10.02, 0.02))
    assert (report.totals.requests, report.totals.unknown_requests) == (28, 5)
    assert {name: each.usd for name, each in report.features.items()} == {
        "chat": 10,
        "search": approx(0.02),
        "draft": None,
    }
    assert (report.models["small"].usd, report.models["ours"].usd) == (approx(10.02), None)
    assert report.totals.cost_per_request == approx(10.02 / 20)


def test_with_no_cost_at_all_nothing_is_zero():
    report = report_of(steady(14, 12, model="ours"))
    week = report.windows[0]
    unknown = [report.total_usd, week.usd, week.change, week.cache_saved_usd, week.cache_hit_rate, report.month.usd]
    assert {*unknown, report.month.projected_usd, *(each.usd for each in report.days)} == {None}


def test_a_call_that_is_both_a_request_and_part_of_a_run_counts_once():
    requests = [steady(1, 4, run_id="both", cost_usd=1.0), steady(1, 2, run_id="unpriced", model="ours")]
    runs = calls([0.1] * 5, run_id=["both", "unpriced", "alone", "blank", "queued"], status="done")
    runs = runs.with_columns(cost_usd=pl.Series([4, 30, None, None, None]), started=pl.col("run_id") != "queued")
    usage = {"run_id": ["alone", "alone"], "model": ["small", "large"], "cost_usd": [100.0, 200.0]}
    report = report_of(*requests, runs=[runs], usage=[usage])
    assert (report.total_usd, report.totals.runs, report.totals.unknown_runs) == (334, 3, 1)
    assert (report.models["large"].usd, report.totals.cost_per_run, report.cautions) == (200, 165, [])
    assert (report.models["large"].runs, report.models["large"].cost_per_run) == (1, 200)


def test_requests_and_runs_that_share_no_id_may_overlap_and_the_report_says_so():
    report = report_of(steady(1, cost_usd=1.0), runs=[calls([0.5], run_id="r", cost_usd=5.0)])
    assert report.total_usd == 29
    assert "count twice" in report.cautions[0]


def test_runs_that_share_an_id_keep_their_own_costs_unless_usage_could_be_eithers():
    runs = calls([0.1] * 4, run_id=list("aabb"), experiment=list("xyxy"), cost_usd=[1.0, 2, 4, 8])
    report = report_of(runs=[runs], usage=[{"run_id": ["b"], "model": ["small"], "cost_usd": [100.0]}])
    assert {name: each.usd for name, each in report.features.items()} == {"x": 1, "y": 2}
    assert (report.totals.runs, report.totals.unknown_runs) == (4, 2)
    assert "share a `run_id`" in report.cautions[0]


def test_runs_alone_have_windows_and_a_projection():
    runs = steady(14, 24, cost_usd=2.0, experiment="refactor").with_columns(run_id=pl.int_range(pl.len()))
    report = report_of(runs=[runs])
    assert (report.features["refactor"].usd, report.month.projected_usd, report.changes) == (672, 1440, [])


def test_caching_failures_nodes_and_calls_that_no_user_made():
    cached = {"cache_read_tokens": 8000, "cache_write_tokens": 1000}
    week = report_of(
        steady(2, 100, node="answer", cost_usd=0.01, **TOKENS, **cached),
        steady(2, 10, status="timeout", cost_usd=0.5),
        steady(2, 10, status="rate_limited"),
        steady(2, 10, feature="search", purpose="health_check", **TOKENS),
    ).windows[0]
    assert week.cache_hit_rate == approx(0.8)
    assert week.cache_saved_usd == approx(200 * (8000 * 0.9 - 1000 * 0.25) / 1e6)
    assert (week.failed_requests, week.failed_without_cost, week.failed_usd) == (40, 20, 10)
    assert {node: row.usd for node, row in week.nodes["chat"].items()} == {"answer": approx(2), "(no node)": 10}
    assert (week.purposes["health_check"].usd, week.usd) == approx((0.04, 12.04))


def test_failures_with_no_cost_or_no_status_do_not_cost_zero():
    assert report_of(steady(2, cost_usd=1.0), steady(2, status="timeout")).windows[0].failed_usd is None
    assert report_of(steady(2, cost_usd=1.0, status=None)).windows[0].failed_usd is None


def test_a_partial_day_is_in_the_totals_and_in_no_comparison():
    report = report_of(steady(15, start=0.5, per_day=100, cost_usd=1.0))
    week = report.windows[0]
    assert (report.total_usd, week.last_day, week.usd, week.change) == (1500, day(14), 700, 0)
    assert [each.day for each in report.days if each.partial] == [day(0), day(15)]
    assert report.month.projected_usd == 3000
    assert report_of(steady(13.5, start=0.5, per_day=100, cost_usd=1.0)).windows[0].change is None


def test_a_day_is_whole_once_its_usual_hours_are_over():
    office = steady(14, 240, cost_usd=1.0).filter((pl.col("time") // 3_600_000_000 % 24).is_between(9, 16))
    assert report_of(office).windows[0].change == 0


def test_days_follow_the_projects_time_zone():
    report = report_of(calls([0.9, 1.1], cost_usd=[1.0, 2.0]), timezone="Asia/Tokyo")
    assert [(each.day, each.usd) for each in report.days] == [(day(1), 3)]
    assert (report.windows, report.month.projected_usd) == ([], None)


def test_a_gap_in_the_logs_is_no_saving():
    report = report_of(steady(17, 100, cost_usd=1.0), steady(2, 100, start=19, cost_usd=1.0))
    assert (report.windows[0].change, report.windows[0].days_with_logs, report.days[17].usd) == (None, 5, None)
    assert "18 Jun 2026 and 19 Jun 2026" in report.windows[0].cautions[0]
    assert (report.month.projected_usd, report.month.days_without_logs) == (3000, 2)


def test_a_stray_late_row_or_logs_that_just_resumed_do_not_give_a_week_of_zeros():
    stray = report_of(steady(14, 100, cost_usd=1.0), calls([9000], cost_usd=1.0))
    assert (stray.total_usd, stray.last_day, stray.windows[0].usd) == (1401, day(13), 700)
    assert "1 call dated long after" in stray.cautions[0]
    resumed = report_of(steady(14, 100, cost_usd=1.0), steady(0.5, 100, start=60, cost_usd=1.0)).windows[0]
    assert (resumed.last_day, resumed.usd) == (day(13), 700)


def test_closed_weekends_are_no_gap_and_the_projection_knows_them():
    report = report_of(*(steady(5, 100, start=7 * week, cost_usd=1.0) for week in range(3)))
    assert (report.windows[0].cautions, report.days[5].usd, report.month.projected_usd) == ([], 0, 2200)


def test_the_projection_follows_a_new_level_and_does_not_repeat_one_dear_day():
    shifted = report_of(steady(21, 100, cost_usd=lambda when: np.where(when >= 14, 3.0, 1.0)))
    spiked = report_of(steady(21, 100, cost_usd=lambda when: np.where(when // 1 == 15, 11.0, 1.0)))
    assert (shifted.month.projected_usd, spiked.month.projected_usd) == (1400 + 16 * 300, 4000)


def test_a_month_that_the_logs_enter_late_says_so():
    month = report_of(steady(10, 100, start=14, cost_usd=1.0)).month
    assert (month.first_day, month.projected_usd, month.previous_usd) == (day(14), 1600, None)


def test_costs_that_stop_being_known_are_no_saving():
    week = report_of(
        steady(14, 100, cost_usd=1.0).head(700),
        steady(7, 100, start=7, cost_usd=lambda when: np.where(when % 1 < 0.5, 1, np.nan)),
    ).windows[0]
    assert ("from 0% to 50%" in week.cautions[0], week.change, week.drivers) == (True, None, None)


def test_a_day_with_half_its_costs_unknown_is_no_saving_and_no_guide_to_the_month():
    report = report_of(steady(21, 100, cost_usd=lambda when: np.where((when >= 17) & (when < 17.5), np.nan, 1)))
    assert (report.windows[0].change, report.month.projected_usd) == (None, 3000)


@pytest.mark.parametrize(("cost", "is_compared"), [(1.0, False), (3.0, True)])
def test_a_few_missing_days_stop_a_comparison_only_if_they_could_explain_it(cost, is_compared):
    logs = steady(30, cost_usd=1.0), steady(10, start=30, cost_usd=cost), steady(18, start=43, cost_usd=cost)
    reason = report_of(*logs).windows[1].not_compared_because
    assert reason is None if is_compared else "differ too much" in reason


def test_a_feature_that_falls_silent_is_named_but_not_for_its_usual_weekend():
    office = (steady(5, start=7 * week, feature="office", cost_usd=1.0) for week in range(3))
    week = report_of(steady(21, cost_usd=1.0), steady(19, feature="search", cost_usd=1.0), *office).windows[0]
    assert [each.partition(".")[0] for each in week.cautions] == ["There are no calls of search after 19 Jun 2026"]


@pytest.mark.parametrize(
    ("after", "driver", "usd"),
    [
        ({"per_day": 200}, "volume", 1.4),
        ({"model": "large"}, "model_mix", 12.6),
        ({"input_tokens": 3000}, "tokens_per_call", 1.4),
        ({"input_tokens": 3000, "model": "small-2", "cost_usd": 0.004}, "tokens_per_call", 1.4),
        ({"output_tokens": 250}, "tokens_per_call", -0.35),
        ({"cost_usd": 0.003}, "price", 0.7),
        ({"input_tokens": 0, "cache_read_tokens": 1000}, "price", -0.63),
        ({"input_tokens": None, "output_tokens": None, "cost_usd": 0.003}, "not_split", 0.7),
    ],
)
def test_each_reason_for_a_change_has_its_own_part(after, driver, usd):
    logs = steady(7, 100, **TOKENS), steady(7, **{"per_day": 100, "start": 7} | TOKENS | after)
    week = report_of(*logs, prices=PRICES | {"small-2": PRICES["small"]}).windows[0]
    assert {name: amount for name, amount in week.drivers if amount} == {driver: approx(usd)}


@pytest.mark.parametrize("seed", range(3))
def test_the_parts_add_up_to_the_change_and_the_rows_to_the_total(seed):
    rng, count = np.random.default_rng(seed), 80

    def sometimes(values):
        return np.where(rng.random(count) < 0.3, np.nan, values)

    week = report_of(
        steady(15.5, 100, cost_usd=0.001, feature="steady"),
        calls(
            rng.uniform(0, 13.9, count),
            feature=rng.choice(list("abcdefghij"), count),
            model=rng.choice(["small", "large", "ours"], count),
            status=rng.choice(["ok", "timeout"], count),
            cost_usd=sometimes(rng.choice([0, 1, 5], count)),
            input_tokens=sometimes(rng.choice([0, 100, 9000], count)),
            output_tokens=rng.choice([0, 700], count),
        ),
    ).windows[0]
    assert sum(amount for _, amount in week.drivers) == approx(week.usd - week.previous_usd)
    for rows in (week.features, week.models):
        assert sum(row.usd or 0 for row in rows.values()) == approx(week.usd)


@pytest.mark.parametrize("names", [1, 7, 3000])
def test_rows_are_numbered_by_their_keys(names):
    rng = np.random.default_rng(names)
    keys = pl.DataFrame({column: rng.integers(names + 1, size=5000) for column in "abc"})
    keys = keys.select(pl.all().replace(0, None).cast(pl.String).cast(pl.Categorical))
    group, groups = group_rows(keys)
    assert groups[group].equals(keys)
    assert len(groups) == keys.n_unique()


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_model_that_falls_silent_is_named_also_on_home_unless_another_took_its_place(is_replaced):
    successor = [steady(5, start=16, model="newer", cost_usd=1.0)] * is_replaced
    report = report_of(steady(21, cost_usd=1.0), steady(16, model="large", cost_usd=3.0), *successor)
    assert ("no calls of large after 16 Jun 2026" in summarise(report).answer) != is_replaced


def test_after_a_holiday_week_the_month_is_also_given_at_the_usual_pace():
    month = report_of(steady(28, 100, cost_usd=1.0), steady(7, 100, start=28, cost_usd=0.1)).month
    assert (month.projected_usd, month.usual_pace_usd) == approx((310, 50 + 2600))
    assert report_of(steady(35, 100, cost_usd=1.0)).month.usual_pace_usd is None


def test_periods_that_end_with_dear_runs_say_that_requests_go_on():
    runs = steady(10, cost_usd=20.0).with_columns(run_id=pl.int_range(pl.len()))
    week = report_of(steady(20, cost_usd=0.1), runs=[runs]).windows[0]
    assert "Other calls go on to 20 Jun 2026" in week.cautions[-1]

"""The sufficient statistics of flags, accounts, ramps, scores and windows, against the row-by-row reference."""

import os
import shutil
from collections import Counter
from datetime import timedelta

import numpy as np
import pytest

from pipeline.stats.moments import Moments
from pipeline.stats.quantiles import quantiles
from pipeline.stats.stratified import Stratified
from pipeline.traffic import feature_analysis, planner
from pipeline.traffic.inference.results import analyse
from pipeline.traffic.sufficient import AGES
from tests.traffic.reference.designs import START, design_report, random_design
from tests.traffic.reference.observations import COLUMNS, WINDOWS, Observed, is_answered, named
from tests.traffic.reference.rows import ERRORS, periods_of

SEEDS = int(os.environ.get("READOUT_REFERENCE_SEEDS", "12"))
VARIANTS = ["a", "b"]

pytestmark = pytest.mark.slow


def moments_of(rows, width):
    return Moments.stack([Moments.of(np.reshape(own, (-1, width)).T) for own in rows])


def assert_same_moments(found, expected, what):
    assert found.n.tolist() == expected.n.tolist(), what
    assert found.mean[found.n > 0] == pytest.approx(expected.mean[found.n > 0], abs=1e-7), what
    assert found.scatter == pytest.approx(expected.scatter, abs=1e-7), what


def assert_metric(found, key, observed, stats, among=None):
    rows, width = observed.rows(key, among), found.moments.mean.shape[-1]
    by_variant = [[columns for each, columns in rows if each.variant == name] for name in VARIANTS]
    assert_same_moments(found.moments[:, -1], moments_of(by_variant, width), key)
    if stats.ramp and rows:
        strata, clusters = stats.ramp.strata.tolist(), {observed.cluster(each): None for each, _ in rows}
        numbers = {cluster: number for number, cluster in enumerate(clusters)}
        places = [
            (numbers[observed.cluster(each)], strata.index([observed.entry(each), each.step]), each.variant == "b")
            for each, _ in rows
        ]
        columns = np.array([columns for _, columns in rows]).T
        expected = Stratified.of(stats.ramp.strata[:, 1], 2, found.stratified.pairs, *np.array(places).T, columns)
        assert_same_moments(found.stratified.cells, expected.cells, f"the strata of {key}")
        assert found.stratified.scatter == pytest.approx(expected.scatter, abs=1e-6), key


def assert_percentiles(stats, observed):
    """Mixed units stay in a histogram."""
    among = [each for each in observed.all if observed.cluster(each) is not None]
    if stats.ramp:
        among = [each for each in among if [observed.entry(each), each.step] in stats.ramp.strata.tolist()]
    values = {
        "latency": lambda requests, _: [each["latency_ms"] for each in requests if is_answered(each)],
        "ttft": lambda requests, _: [each["ttft_ms"] for each in requests if each["ttft_ms"] is not None],
        "first_day": lambda _, events: [each["value"] for each in named(events, "buy")],
    }
    for key, histogram in (stats.percentiles | {"latency": stats.latency}).items():
        for place, name in enumerate(VARIANTS):
            expected = [
                v for each, *rows in observed.counted(key, among) if each.variant == name for v in values[key](*rows)
            ]
            own = histogram.variant == place
            assert histogram.count[own].sum() == len(expected), key
            if expected:
                (found,) = quantiles(histogram.value[own], histogram.count[own], [0.9])
                assert found == pytest.approx(np.percentile(expected, 90), rel=0.005), key


def assert_by_age(stats, observed):
    """Where no cap applies, which each bucket finds for itself."""
    if stats.feature.primary != "bought":
        return
    expected = np.zeros_like(stats.by_age.mean)
    for each in (each for each in observed.kept if each is observed.first(each)):
        exposed = each.assignment["time"]
        ages = [event["time"] - exposed for event in named(each.events, "buy")]
        completed = sum(exposed + age <= observed.logged_until("events") for age in AGES)
        converted = [any(age < limit for age in ages) for limit in (*AGES, timedelta.max)]
        expected[each.step, VARIANTS.index(each.variant), completed] += converted
    assert stats.by_age.mean * stats.by_age.n[..., None] == pytest.approx(expected)


def assert_statistics(stats, observed):
    firsts = {observed.cluster(each): each for each in observed.kept if each.step == observed.entry(each)}
    users = Counter(each.variant for each in firsts.values())
    assert stats.users[:, -1].tolist() == [users[name] for name in VARIANTS]
    seen, kept = ({(observed.cluster(each), each.step) for each in own} for own in (observed.all, observed.kept))
    assert stats.mixed_users == len({cluster for cluster, _ in seen - kept} - {None})
    assert stats.unmatched_ids == observed.unmatched_ids
    for key in COLUMNS:
        assert_metric((stats.metrics | stats.built_in)[key], key, observed, stats)
    assert (stats.metrics["net"].floor, stats.metrics["net"].cap) == pytest.approx(observed.caps("net")[:2])
    if stats.unit != "account":
        for key in WINDOWS.keys() & stats.metrics.keys():
            found = stats.metrics[key]
            assert (found.waiting + found.moments.n[:, -1]).tolist() == stats.users[:, -1].tolist()
    if stats.ramp:
        assert_metric(stats.ramp.came_back, "came_back", observed, stats)
    for segment in (each for each in stats.segments if each.value):
        among = [each for each in observed.kept if observed.first(each).assignment["segment.os"] == segment.value]
        for key in ("net", "soon", "quality"):
            assert_metric(segment.metrics[key], key, observed, stats, among)
    requests = {
        name: [row for each in observed.all if each.variant == name for row in each.requests] for name in VARIANTS
    }
    assert {name: each.requests for name, each in stats.calls.items()} == {k: len(v) for k, v in requests.items()}
    assert_percentiles(stats, observed)
    assert_by_age(stats, observed)


def assert_monitoring(period, observed):
    for name, figures in period.monitoring.items():
        own = [each for each in observed.all if each.variant == name]
        requests, events = ([row for each in own for row in getattr(each, table)] for table in ("requests", "events"))
        assert (figures.users, figures.requests) == (len(own), len(requests))
        if requests:
            errors = [each["status"] in ERRORS for each in requests if "status" in each]
            assert figures.error_rate == (pytest.approx(np.mean(errors)) if errors else None)
            assert figures.runs.count == len({each["run_id"] for each in requests})
            assert figures.bases["metric:slow"] == pytest.approx(np.mean([row["latency_ms"] > 900 for row in requests]))
        if scores := [each["value"] for each in named(events, "judge")]:
            assert figures.bases["metric:judged"] == pytest.approx(np.mean(scores))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_statistics_agree_with_the_row_by_row_reference(seed, tmp_path, monkeypatch):
    if seed % 5 < 2:
        monkeypatch.setattr(planner, "_BUCKET_DAILY_ROWS", 60)
    analysed = []
    monkeypatch.setattr(feature_analysis, "analyse", lambda stats: analysed.append(stats) or analyse(stats))
    logs = random_design(seed)
    report = design_report(logs, tmp_path, rows_in_memory=10_000 if seed % 5 % 2 else 80)
    periods = periods_of(logs.routing, [])
    analysed = [each for each in analysed if "net" in each.metrics]
    steps = [each for each in periods if len(each["routed"]) > 1]
    assert [(each.start, each.end, each.baseline) for each in report.tests] == [(START, steps[-1]["end"], "a")]

    until = START + timedelta(days=4) if "planned_days" in logs.settings else None
    planned = [each for each in steps if until is None or each["start"] < until]
    assert_statistics(analysed[-1 if len(steps) > 1 or until else 0], Observed(logs, planned, until))
    observed = Observed(logs, steps[-1:])
    assert_statistics(analysed[len(steps) - 1], observed)
    assert_monitoring(report.periods[len(steps) - 1], observed)


@pytest.mark.parametrize("seed", range(SEEDS // 3))
def test_refreshes_end_at_the_bytes_of_a_first_run(seed, tmp_path, monkeypatch):
    if seed % 5 < 2:
        monkeypatch.setattr(planner, "_BUCKET_DAILY_ROWS", 60)
    logs = random_design(seed)
    for days in (4.5, 6.5):
        design_report(logs, tmp_path, START + timedelta(days))
    refreshed = design_report(logs, tmp_path).to_json()
    shutil.rmtree(tmp_path / ".readout" / "cache")
    assert refreshed == design_report(logs, tmp_path).to_json()

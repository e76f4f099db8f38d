import json
import re
from dataclasses import replace

import numpy as np
import pytest

from pipeline.config.features import FileFeature
from pipeline.traffic.periods import observed_period
from pipeline.traffic.sufficient import SegmentStatistics
from reports.models.results import Comparison, Results
from tests.traffic.inference.made import START, analysed, around, copied, measured, result_of, share, valued

pytestmark = pytest.mark.filterwarnings("error")


def test_every_graph_ends_at_its_table():
    noise = around(1, 2000, spread=100)
    results = analysed(copied(0.3, 0.35, 0.2, users=2000) | valued("sum(mood)", noise, noise + 20, noise))
    kinds = set()
    for metric in results.metrics.values():
        for baseline, table in {"a": metric.variants, **metric.other_baselines}.items():
            assert len(metric.graph.changes[baseline]) == 2
            for name, band in metric.graph.changes[baseline].items():
                expected = [getattr(table[name], band.of + end) for end in ("", "_low", "_high")]
                assert [band.middle[-1], band.low[-1], band.high[-1]] == expected
                assert metric.graph.values[name][-1] == table[name].value
                kinds.add(band.of)
    assert kinds == {"change", "difference"}


def test_a_graph_shows_no_range_before_there_were_enough_users():
    band = analysed(copied(0.5, 0.5, users=400)).metrics["copied"].graph.changes["a"]["b"]
    assert [point is None for point in band.low] == [True] * 2 + [False] * 8


def test_another_baseline_mirrors_the_difference():
    metric = analysed(copied(0.3, 0.4)).metrics["copied"]
    assert metric.other_baselines["b"]["a"].difference_high == pytest.approx(-metric.variants["b"].difference_low)


def test_more_variants_widen_every_range():
    assert result_of(copied(0.3, 0.3, 0.3)).difference_high > result_of(copied(0.3, 0.3)).difference_high


@pytest.mark.parametrize("shares", [{}, {"a": 1.0}])
def test_a_period_with_nothing_to_compare_has_values_only(shares):
    results = analysed(copied(0.3, 0.4), shares=shares)
    assert results.metrics["copied"].variants["b"].value == pytest.approx(0.4)
    assert not any(isinstance(each, Comparison) for each in results.metrics["copied"].variants.values())
    assert results.recommendations == {}


def test_a_routed_variant_with_no_users_has_no_value():
    result = result_of(valued("sum(x)", around(1, 3), np.empty(0)))
    assert (result.value, result.verdict) == (None, "collecting")


def test_an_observational_feature_has_verdicts_and_no_recommendation():
    results = analysed(copied(0.3, 0.4), period=observed_period(START, ["a", "b"], "a"))
    assert results.metrics["copied"].variants["b"].verdict == "improvement"
    assert results.checks["assignment_ratio"].status == "skipped"
    assert results.recommendations == {}


@pytest.mark.parametrize("seed", range(40))
def test_any_small_or_odd_evidence_gives_a_report_that_reads_back(seed):
    rng = np.random.default_rng(seed)
    users = rng.choice([0, 1, 2, 150, 170], size=rng.integers(1, 4)).tolist()
    columns = [tuple(rng.integers(-1, 2, (5, n)) * rng.integers(0, 2, (5, 1))) for n in users]
    results = analysed(valued("sum(x) / sum(y)", *columns, guardrail="5%", primary=True), users=users)
    assert Results.model_validate(json.loads(results.to_json())).users == results.users
    assert "None" not in results.to_json().decode()


def test_days_left_is_when_the_smallest_change_becomes_detectable():
    early = result_of(copied(0.3, 0.3, users=5000))
    assert early.detectable_change > 0.05
    later = result_of(copied(0.3, 0.3, users=round(5000 + 500 * early.days_left)))
    assert later.detectable_change == pytest.approx(0.05, rel=0.002)
    assert result_of(copied(0.3, 0.3, users=60_000)).days_left == 0


def test_a_period_that_has_ended_has_no_days_left():
    ended = replace(observed_period(START, ["a", "b"], "a"), end=START.replace(month=4))
    assert result_of(copied(0.3, 0.3), period=ended).days_left is None


def segment(value, *sides):
    return SegmentStatistics("plan", value, {"copied": measured(*sides, looks=1)})


def test_segments_share_one_allowance_for_false_verdicts():
    def verdict_among(count):
        segments = [segment(str(index), share(0.3, 2000), share(0.35, 2000)) for index in range(count)]
        return analysed(copied(0.3, 0.35), segments=segments).segments[0].metrics["copied"]["b"].verdict

    assert (verdict_among(1), verdict_among(20)) == ("improvement", "undecided")


def test_a_segment_that_the_variant_sorts_users_into_is_paused():
    results = analysed(copied(0.3, 0.3), segments=[segment("fallback", share(0.3, 200), share(0.6, 2000))])
    assert results.segments[0].users == {"a": 200, "b": 2000}
    assert results.segments[0].metrics["copied"]["b"].verdict == "paused"


def test_with_many_variants_only_the_default_baseline_is_compared():
    metric = analysed(copied(*[0.3] * 12, users=200)).metrics["copied"]
    assert (metric.other_baselines, list(metric.graph.changes), len(metric.variants)) == ({}, ["a"], 12)


def test_a_conversion_that_everyone_makes_still_has_a_range():
    found = result_of(copied(1, 1, users=200))
    assert found.change_low < -0.01 < 0.01 < found.change_high


def test_an_undecided_guardrail_says_what_is_ruled_out_and_how_long_is_left():
    found = result_of(copied(0.3, 0.3, guardrail="5%"))
    assert found.guardrail == "unknown"
    assert found.outlook.startswith("At most 8.9% worse.")
    assert found.outlook.endswith(f"about {found.days_left:.0f} more days to settle this guardrail.")


def test_a_files_column_with_no_better_direction_is_only_higher_and_decides_nothing():
    metrics = copied(0.3, 0.4)
    feature = FileFeature(metrics={"copied": metrics["copied"][0]}, file="test.csv", undirected={"copied"})
    results = analysed(metrics, feature=feature)
    assert (results.metrics["copied"].variants["b"].verdict, results.recommendations) == ("higher", {})
    assert not re.search("gateway|routing|request|event", results.model_dump_json())

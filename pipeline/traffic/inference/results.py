"""The Results of one test or period."""

from dataclasses import replace

import numpy as np

from pipeline.stats.quantiles import GroupedHistogram
from pipeline.traffic.inference.checks import assignment_ratio, mixed_users, pause_reason
from pipeline.traffic.inference.comparisons import Comparisons, is_of_file
from pipeline.traffic.inference.metrics import MetricData, compare_metric, metric_result
from pipeline.traffic.inference.pairs import ordered_pairs
from pipeline.traffic.inference.ramps import before_last_step, came_back_spec, returning_users, steps_agree
from pipeline.traffic.inference.recommendation import recommend
from pipeline.traffic.inference.scores import scored_check, scored_shares
from pipeline.traffic.inference.segments import segments_of
from pipeline.traffic.inference.specs import built_in_specs, own_specs
from pipeline.traffic.inference.warnings import warnings_on
from pipeline.traffic.sufficient import SufficientStatistics
from reports.models.results import Results

_NONE = np.empty(0, np.int64)
_NO_VALUES = GroupedHistogram(_NONE, _NONE, _NONE, np.empty(0), _NONE)


def analyse(stats: SufficientStatistics) -> Results:
    own, built_in = own_specs(stats), built_in_specs(stats)
    data: dict[str, MetricData] = {**stats.built_in, "latency_p95": stats.latency or _NO_VALUES}
    comparisons = Comparisons(stats, ordered_pairs(stats.period))
    checks = {"assignment_ratio": assignment_ratio(stats), "mixed_users": mixed_users(stats)}
    if stats.ramp:
        data["came_back"] = before_last_step(stats.ramp)
        came_back = metric_result(comparisons, came_back_spec(stats.unit), data["came_back"], 0)
        checks["returning_users"] = returning_users(stats, stats.ramp, came_back)
        checks["steps_agree"] = steps_agree(comparisons, next((spec for spec in own if spec.primary), None))
        if any(each.value for each in came_back.variants.values()):
            built_in.append(came_back_spec(stats.unit))
    comparisons = replace(comparisons, paused=pause_reason(checks))

    # The failure rate comes first, since it decides whether cost and latency may be compared at all.
    if failure_rate := next((spec for spec in built_in if spec.key == "failure_rate"), None):
        failures = compare_metric(comparisons, failure_rate, data["failure_rate"]).results
        comparisons = replace(
            comparisons, failing=frozenset(p for p, f in failures.items() if f.guardrail == "harmful")
        )
    if scored := scored_shares(comparisons, own):
        checks["scored_share"] = scored_check(comparisons, scored)

    metrics = {
        spec.key: metric_result(
            comparisons,
            spec,
            stats.metrics.get(spec.key) or stats.percentiles[spec.key],
            list(stats.feature.metrics).index(spec.key),
            scored.get(spec.score or ""),
        )
        for spec in own
    }
    segments, differences = segments_of(comparisons, own)
    cumulative = dict(zip(stats.variants, stats.users.tolist(), strict=True))
    results = Results(
        users={name: counts[-1] for name, counts in cumulative.items()},
        people={} if stats.people is None else dict(zip(stats.variants, stats.people.tolist(), strict=True)),
        mixed_users=stats.mixed_users,
        looks=stats.looks,
        cumulative_users=cumulative,
        checks=checks if is_of_file(stats) else checks | warnings_on(stats),
        metrics=metrics,
        built_in={
            spec.key: metric_result(comparisons, spec, data[spec.key], place) for place, spec in enumerate(built_in)
        },
        segments=segments,
        segment_differences=differences,
        estimated_cost_share=_estimated_cost_share(stats),
        planned_end=stats.planned_end,
        final=comparisons.boundary.is_final,
        recommendations={},
    )
    results.recommendations = recommend(comparisons, [*built_in, *own], results)
    return results


def _estimated_cost_share(stats: SufficientStatistics) -> float:
    cost = sum(calls.cost_usd for calls in stats.calls.values())
    return sum(calls.estimated_usd for calls in stats.calls.values()) / cost if cost else 0

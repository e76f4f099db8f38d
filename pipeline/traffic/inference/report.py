"""A feature's report, from the results of its periods and tests."""

from collections.abc import Sequence
from datetime import datetime

from pipeline.config.features import Feature, FileFeature
from pipeline.traffic.periods import Period
from reports.models.feature import AbTestReport, FeatureReport, PeriodReport, Split
from reports.models.monitoring import Basis, Monitored
from reports.models.results import Comparison, Recommendation, Results


def feature_report(
    name: str,
    feature: Feature,
    as_of: datetime,
    splits: list[Split],
    variants: list[str],
    bases: list[Basis],
    periods: Sequence[tuple[Period, Results, Monitored]],
    tests: Sequence[tuple[Period, list[int], Results]],
    all_time: Monitored,
    unit: str | None = None,
) -> FeatureReport:
    """Each test comes with the places of its periods. `unit` is the one in use, if the feature does not state it."""
    tests = [
        (period, steps, _with_later_harm(results, [periods[n] for n in steps])) for period, steps, results in tests
    ]
    advice = {step: results.recommendations for _, steps, results in tests for step in steps}
    about = {"hypothesis", "owner", "link"} | (
        {"file", "notes", "adjusted_for"} if isinstance(feature, FileFeature) else set()
    )
    return FeatureReport(
        name=name,
        as_of=as_of,
        unit=unit or feature.unit,
        observational=not splits,
        primary=feature.primary,
        smallest_change=feature.smallest_change,
        variants=variants,
        bases=bases,
        splits=splits,
        periods=[
            PeriodReport(
                **vars(period), **dict(results) | {"recommendations": advice.get(place, {})}, **dict(monitored)
            )
            for place, (period, results, monitored) in enumerate(periods)
        ],
        tests=[AbTestReport(**vars(period), **dict(results), steps=steps) for period, steps, results in tests],
        all_time=all_time,
        **feature.model_dump(include=about),
    )


def _with_later_harm(results: Results, steps: Sequence[tuple[Period, Results, Monitored]]) -> Results:
    """A planned end closes a test's figures, but not its guardrails while the variants still get traffic."""
    end, advice = results.planned_end, dict(results.recommendations)
    later = [own for _, own, _ in steps if end and own.looks[-1] > end]
    for metric in (metric for own in later for metric in (*own.built_in.values(), *own.metrics.values())):
        for name, before in advice.items():
            found = metric.variants[name]
            if isinstance(found, Comparison) and found.guardrail == "harmful" and before.action != "roll_back":
                because = f"“{metric.label}” has gone past its guardrail since the planned end"
                reason = (
                    f"With the traffic since the planned end, {metric.label} is shown harmful. "
                    "The test's own figures stop at that end, and Monitoring shows the rest."
                )
                advice[name] = Recommendation(action="roll_back", because=because, reasons=[reason], remarks=[reason])
    return results.model_copy(update={"recommendations": advice})

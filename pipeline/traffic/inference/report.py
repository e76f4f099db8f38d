"""A feature's report, from the results of its periods and tests."""

from collections.abc import Sequence
from datetime import datetime

from pipeline.config.features import Feature, FileFeature
from pipeline.traffic.periods import Period
from reports.models.feature import AbTestReport, FeatureReport, PeriodReport, Split
from reports.models.monitoring import Basis, Monitored
from reports.models.results import Results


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

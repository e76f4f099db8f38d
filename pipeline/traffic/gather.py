"""From what was followed through a period to its `SufficientStatistics`."""

import numpy as np
import polars as pl

from pipeline.config.terms import CALL_COLUMNS
from pipeline.stats.moments import Moments
from pipeline.tables import SEGMENT
from pipeline.traffic.arrays import Array
from pipeline.traffic.planner import Planner
from pipeline.traffic.stretches import Stretch
from pipeline.traffic.sufficient import MetricStatistics, RequestTotals, SegmentStatistics, SufficientStatistics
from pipeline.traffic.times import moment
from pipeline.traffic.users.course import Course
from pipeline.traffic.users.follow import Followed
from pipeline.traffic.users.measures import BUILT_IN, Measure

SMALLEST_SEGMENT = 100  # users
NOT_SET = "(not set)"


def evidence_of(planner: Planner, stretch: Stretch, course: Course, followed: Followed) -> SufficientStatistics:
    assert stretch.period
    looks = [step.span for index, step in enumerate(course.steps) if course.is_look(index)]
    lasts = [last for each in planner.stretches for last in each.frames["stints"]["last"]]
    return SufficientStatistics(
        feature=course.feature,
        period=stretch.period,
        variants=course.variants,
        looks=[moment(max(min(span.end, planner.now), span.start)) for span in looks],
        users=followed["users/metric"].T,
        mixed_users=int(followed["mixed"][-1]),
        metrics={key: _measured(followed, f"metric/{key}", each) for key, each in course.measures.items()},
        built_in={key: _measured(followed, f"built_in/{key}", each) for key, each in BUILT_IN.items()},
        segments=_segments(course, followed),
        calls=_call_totals(stretch.frames["sums"], course.variants),
        events={name: int(n) for name, n in zip(course.names, followed["arrived"].sum(axis=0), strict=True) if n},
        matched_events=int(followed["count"].sum()),
        requests_before_routing=sum(planner.stretches[0].requests_by_variant.values()),
        unit=course.feature.unit,
        now=moment(planner.project_now),
        last_request=moment(max(lasts)) if lasts else None,
        last_event=None if planner.events.last is None else moment(planner.events.last),
    )


def _measured(followed: Followed, name: str, measure: Measure) -> MetricStatistics:
    """`name` is the measure's scope and key. The first axis of the result is the scope's groups."""
    by_look = ("n", "mean", "scatter", "senders")
    n, mean, scatter, senders = (followed[f"{each}/{name}"].swapaxes(0, 1) for each in by_look)
    uncapped = followed[f"uncapped/{name}"][-1]
    if not measure.denominator:
        mean, uncapped = np.insert(mean, 1, 1.0, axis=-1), np.insert(uncapped, 1, 1.0, axis=-1)
        scatter = np.insert(np.insert(scatter, 1, 0.0, axis=-1), 1, 0.0, axis=-2)
    caps = [None if np.isnan(cap) else float(cap) for cap in followed[f"caps/{name}"][-1]]
    cap, denominator_cap = (*caps, None, None)[:2]
    touched = int(followed[f"touched/{name}"][-1])
    return MetricStatistics(Moments(n, mean, scatter), senders, uncapped[:, :2], cap, denominator_cap, touched)


def _segments(course: Course, followed: Followed) -> list[SegmentStatistics]:
    segments = []
    for column, values in course.segments.items():
        users = followed[f"users/{column}"][-1].reshape(-1, len(course.variants))
        groups = np.arange(users.size).reshape(users.shape)
        large = [place for place, size in enumerate(users.sum(axis=1)[:-1]) if size >= SMALLEST_SEGMENT]
        small = [place for place, size in enumerate(users.sum(axis=1)) if size and place not in large]
        folds: dict[str | None, list[int]] = {[*values, NOT_SET][place]: [place] for place in large}
        folds |= {None: small} if small else {}
        if len(folds) < 2:
            continue  # it would repeat the whole
        metrics = {key: _measured(followed, f"{column}/{key}", measure) for key, measure in course.measures.items()}
        segments += [
            SegmentStatistics(
                column.removeprefix(SEGMENT),
                value,
                {key: _folded(each, groups[places]) for key, each in metrics.items()},
            )
            for value, places in folds.items()
        ]
    return segments


def _folded(whole: MetricStatistics, groups: Array) -> MetricStatistics:
    """`groups` has a row per segment to fold, and a column per variant."""
    moments = whole.moments[groups]
    uncapped = (whole.uncapped_mean[groups] * moments.n).sum(axis=0) / np.maximum(moments.n.sum(axis=0), 1)
    return MetricStatistics(
        moments.pooled(), whole.senders[groups].sum(axis=0), uncapped, whole.cap, whole.denominator_cap
    )


def _call_totals(sums: pl.DataFrame, variants: list[str]) -> dict[str, RequestTotals]:
    requests, is_ok = pl.col("requests"), pl.col("status") == "ok"
    columns = [column for column in CALL_COLUMNS if f"known {column}" in sums.columns]
    by_variant = sums.group_by("variant").agg(
        requests.sum(),
        requests.filter(is_ok).sum().alias("successful"),
        requests.filter(~pl.col("has_unit")).sum().alias("without_unit"),
        pl.col("sum cost_usd").sum(),
        pl.struct((requests - pl.col(f"known {c}")).filter(is_ok).sum().alias(c) for c in columns).alias("lacking"),
    )
    seen = {variant: RequestTotals(*figures, lacking=lacking) for variant, *figures, lacking in by_variant.iter_rows()}
    return {
        variant: seen.get(variant) or RequestTotals(lacking=dict.fromkeys(columns, 0)) for variant in variants
    }

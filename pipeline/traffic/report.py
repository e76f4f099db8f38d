"""Traffic reports from the store: days are reduced, users followed, and each period judged."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

import polars as pl

from pipeline.config.project import Project
from pipeline.store.store import Store
from pipeline.traffic.engine import Engine, open_engine
from pipeline.traffic.gather import evidence_of
from pipeline.traffic.inference.report import feature_report
from pipeline.traffic.inference.results import analyse
from pipeline.traffic.monitoring.bases import chartables
from pipeline.traffic.monitoring.grid import Grid
from pipeline.traffic.monitoring.monitored import monitored
from pipeline.traffic.stretches import Stretch
from pipeline.traffic.times import Span, moment
from pipeline.traffic.users.course import Course
from pipeline.traffic.users.follow import Followed, Following
from reports.models.feature import FeatureReport


def feature_reports(
    project: Project, store: Store, on_error: Callable[[str, Exception], None] | None = None
) -> list[FeatureReport]:
    """A report for each feature that has requests. With `on_error`, one that fails does not stop the others."""

    @contextmanager
    def on_its_own(name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if on_error is None:
                raise
            on_error(name, error)

    pending, reports = {}, []
    with open_engine(project, store) as engine:
        for name in engine.features:
            with on_its_own(name):
                pending[name] = _PendingReport(engine, name)
        for name in list(pending):
            with on_its_own(name):
                reports.append(pending.pop(name).finish())
    engine.shelf.clear_unused()
    return reports


class _PendingStretch:
    """A stretch whose users are being followed. Its properties wait for that to end."""

    def __init__(self, engine: Engine, name: str, stretch: Stretch, course: Course, hourly: bool) -> None:
        self.stretch, self.course, self.hourly = stretch, course, hourly
        self._pieces, self._name = engine.pieces, name
        self._following = Following(course, engine.shelf, engine.pool)

    @cached_property
    def followed(self) -> Followed:
        return self._following.result()

    @cached_property
    def grid(self) -> Grid:
        frames, days = self.stretch.frames, self.stretch.frames["stints"]
        if self.hourly and len(days):
            frames = self._pieces.hourly(self._name, days["since"][0], days["piece"])
        return Grid.of(self.course, self.followed, frames)

    @property
    def sent_events(self) -> list[str]:
        """Those that the feature's users sent: the events of a whole product may be many more."""
        counts = self.followed["count"].sum(axis=(0, 1))
        return [name for name, count in zip(self.course.names, counts, strict=True) if count]


class _PendingReport:
    """Sets all of a feature's periods going, so that the pool stays busy while earlier features are finished."""

    def __init__(self, engine: Engine, name: str) -> None:
        self._engine, self._name = engine, name
        self._planner = engine.planner(name)
        self._frames = engine.pieces.requests[name]
        self._all_time_is_short = self._planner.is_short(Span(min(self._frames["stints"]["first"]), self._planner.now))
        self._periods = [
            self._follow(stretch, hourly=self._planner.is_short(stretch.span), is_judged=True)
            for stretch in self._planner.stretches[1:]
        ]
        # All time has one size of step, so a period that has the other is followed once more.
        reusable = {each.stretch.span: each for each in self._periods if each.hourly == self._all_time_is_short}
        self._all_time = [
            reusable.get(stretch.span) or self._follow(stretch, hourly=self._all_time_is_short, is_judged=False)
            for stretch in self._planner.stretches
            if stretch.stints
        ]

    def finish(self) -> FeatureReport:
        feature, splits = self._planner.feature, self._engine.splits.get(self._name, [])
        sent = (name for each in self._all_time for name in each.sent_events)
        charts = chartables(feature, sent)
        periods = []
        for each in self._periods:
            period = each.stretch.period
            assert period
            results = analyse(evidence_of(self._planner, each.stretch, each.course, each.followed))
            monitoring = monitored(each.grid, each.stretch.frames, charts, hourly=each.hourly)
            periods.append((period, results, monitoring))
        all_time = Grid.joined([each.grid for each in self._all_time])
        by_arrival = self._frames["sums"].group_by("variant").agg(pl.col("time").min()).sort("time", "variant")
        routed = (name for period, _, _ in periods for name in period.routed)
        named = (name for split in splits for name in split.weights)
        return feature_report(
            name=self._name,
            as_of=moment(self._planner.now),
            feature=feature,
            tests=[
                (period, [place], results) for place, (period, results, _) in enumerate(periods) if period.routed[1:]
            ],
            variants=list(dict.fromkeys([*(routed if splits else ()), *by_arrival["variant"], *named])),
            bases=[chart.basis for chart in charts],
            splits=splits,
            periods=periods,
            all_time=monitored(all_time, self._frames, charts, hourly=self._all_time_is_short),
        )

    def _follow(self, stretch: Stretch, *, hourly: bool, is_judged: bool) -> _PendingStretch:
        course = self._planner.course(stretch, hourly=hourly, is_judged=is_judged)
        return _PendingStretch(self._engine, self._name, stretch, course, hourly)

"""What the Results tab shows of one test or period."""

from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property

from reports import formats
from reports.charts.by_age import by_age_figure
from reports.charts.figure import Figure
from reports.charts.over_time import Line, Times, band_figure, values_figure
from reports.labels import CHECK_LABELS
from reports.models.feature import DatedResults, FeatureReport
from reports.models.results import Graph, MetricResult, OutcomeByAge, Segment, SegmentDifference
from reports.pages.feature_answer import answer_of, baseline_note, comparison, guardrails, in_points, ordered
from reports.pages.feature_names import dates_of, finished_key, key_of, split_of
from reports.pages.feature_ranges import Cells, RangeTable, Row, block_of, on_shared_axes, rows_of


def results_views(report: FeatureReport, places: dict[str, int], zone: tzinfo) -> dict[str, "ResultsView"]:
    """By their key in the URL, newest first: each test, followed by its steps if it has several, and other periods."""
    test_of = {step: test for test in report.tests for step in test.steps}
    views: dict[str, ResultsView] = {}
    for place, period in reversed(list(enumerate(report.periods))):
        test = test_of.get(place)
        if test and key_of(test) not in views:
            views[key_of(test)] = ResultsView(report, test, test.steps, places, zone)
        if not test:
            views[key_of(period)] = ResultsView(report, period, [place], places, zone)
        elif test.steps[1:]:
            views[f"step-{key_of(period)}"] = ResultsView(report, period, [place], places, zone, views[key_of(test)])
    return views


@dataclass
class ResultsView:
    report: FeatureReport
    results: DatedResults
    periods: list[int]  # places in the report
    places: dict[str, int]
    zone: tzinfo
    test: "ResultsView | None" = None  # of which this is one step

    def __post_init__(self) -> None:
        self.key = ("step-" if self.test else "") + key_of(self.results)
        self.answer = answer_of(self.report, self.results)
        self.baseline_note = "" if self.report.file else baseline_note(self.results)
        self.names = sorted(self.results.users, key=self.places.__getitem__)
        self.routed = [name for name in self.names if name in self.results.routed]
        self.metrics = ordered(self.results.metrics)
        by_key = [check for _, check in sorted(self.results.checks.items())]
        self.checks = sorted(by_key, key=lambda check: list(CHECK_LABELS).index(check.status))

    @property
    def title(self) -> str:
        dates = dates_of(self.results, self.zone)
        if self.test:
            return f"– Step {self.step}. {dates}{split_of(self.results)}"
        return f"{dates}: a test in {len(self.periods)} steps" if self.periods[1:] else dates + split_of(self.results)

    @property
    def finished(self) -> str | None:
        """The key of its figures. A step's recommendations are its test's, which may still be running."""
        fields = DatedResults.model_fields.keys() - {"recommendations"}
        return finished_key(self.report, self.results, fields, len(self.periods), [self.places[n] for n in self.names])

    @property
    def step(self) -> int:
        return self.periods[0] - self.test.periods[0] + 1 if self.test else 1

    @property
    def per(self) -> str:
        """What figures are per. Metrics stay per user where accounts are assigned."""
        return "user" if self.report.unit == "account" else self.report.unit

    @property
    def length(self) -> str:
        """Such as "in 21 days". Nothing where every row has the same time, as in a file with no times."""
        ends = (self.results.end or self.report.as_of, self.results.planned_end)
        hours = (min(filter(None, ends)) - self.results.start).total_seconds() / 3600
        if hours < 1:
            return "in under an hour" if hours > 0 else ""
        return "in " + (formats.count(hours, "hour") if hours < 48 else formats.count(hours / 24, "day"))

    @property
    def baselines(self) -> list[str]:
        """Those that a reader may choose."""
        others = {name for each in (self.metrics | self.results.built_in).values() for name in each.other_baselines}
        return [name for name in self.routed if name in others or name == self.results.baseline]

    @property
    def unmeasured(self) -> list[MetricResult]:
        return [metric for metric in ordered(self.results.built_in).values() if not metric.measured]

    @property
    def segment_metrics(self) -> dict[str, str]:
        """The labels of the metrics that segments have."""
        keys = {key for segment in self.results.segments for key in segment.metrics}
        return {key: metric.label for key, metric in self.metrics.items() if key in keys}

    def actual_share(self, name: str) -> float | None:
        total = sum(self.results.users[each] for each in self.routed)
        return self.results.users[name] / total if total and name in self.routed else None

    def blocks(self, baseline: str | None) -> tuple[list[RangeTable], list[RangeTable]]:
        """The project's metrics, which share one axis, and the built-in ones."""
        own, built_in = (
            on_shared_axes(
                [
                    self._table(
                        key,
                        each,
                        each.other_baselines.get(baseline or "", each.variants),
                        baseline,
                        self._counted(each),
                    )
                    for key, each in metrics.items()
                    if each.measured or metrics is self.metrics
                ]
            )
            for metrics in (self.metrics, ordered(self.results.built_in))
        )
        return own, built_in

    def key_figures(self, name: str) -> list[tuple[MetricResult, Row]]:
        """What a decision on this variant turns on: any harm that it does, the primary metric and the cost."""
        primary = [metric for metric in self.metrics.values() if metric.primary]
        cost = [metric for key, metric in self.results.built_in.items() if key == "cost_per_user"]
        harmed = guardrails(self.results, name, "harmful")
        if self.results.recommendations[name].action == "trade_off":
            others = (self.metrics | self.results.built_in).values()
            harmed = [each for each in others if not each.margin and comparison(each, name).verdict == "decline"]
        harmed = [metric for metric in harmed if all(metric is not each for each in primary + cost)]
        return [
            (metric, row)
            for metric in (*harmed[:1], *primary, *cost)
            for row in rows_of(_matured(metric), self.results.users, metric, in_points(metric, self.results))
            if row.name == name and row.likely
        ]

    def segment_differences(self, key: str, column: str) -> list[SegmentDifference]:
        return [each for each in self.results.segment_differences if (each.metric, each.column) == (key, column)]

    def segment_blocks(self, key: str) -> dict[str, list[tuple[Segment, RangeTable]]]:
        """One metric in every segment, by the segment's column."""
        metric, baseline = self.metrics[key], self.results.baseline
        segments = [segment for segment in self.results.segments if key in segment.metrics]
        tables = [self._table(key, metric, each.metrics[key], baseline, each.users) for each in segments]
        by_column: dict[str, list[tuple[Segment, RangeTable]]] = {}
        for segment, block in zip(segments, on_shared_axes(tables), strict=True):
            by_column.setdefault(segment.column, []).append((segment, block))
        return by_column

    def users_figure(self) -> Figure:
        lines = [Line(self.places[name], name, self.results.cumulative_users[name]) for name in self.names]
        return values_figure(f"Cumulative {self.report.unit}s", self._times, lines, formats.alike([]), height=170)

    def value_figure(self, metric: MetricResult, graph: Graph) -> Figure:
        lines = [Line(self.places[name], name, graph.values[name]) for name in self.names]
        as_in_table = formats.alike((line.values[-1] for line in lines), metric.unit)
        return values_figure(f"{metric.label}, cumulative value", self._times, lines, as_in_table, from_zero=False)

    def change_figures(self, metric: MetricResult, graph: Graph, baseline: str) -> dict[str, Figure]:
        """A variant with no relative change has its difference drawn, on a chart of its own."""
        bands = graph.changes.get(baseline, {})
        figures = {}
        for kind in ("change", "difference"):
            if chosen := [(self.places[n], n, bands[n]) for n in self.names if n in bands and bands[n].of == kind]:
                figures[kind] = band_figure(f"{metric.label}, {kind} from {baseline}", self._times, chosen, metric.unit)
        return figures

    def age_figure(self, metric: MetricResult, outcome: OutcomeByAge) -> Figure:
        return by_age_figure(f"{metric.label} by time since exposure", outcome, self.places, metric.unit)

    @cached_property
    def _times(self) -> Times:
        return Times(self.results.looks, self.zone)

    def _table(
        self, key: str, metric: MetricResult, cells: Cells, baseline: str | None, users: dict[str, int]
    ) -> RangeTable:
        names = sorted(cells, key=lambda name: (name != baseline, name not in self.routed, self.places[name]))
        return block_of(key, metric, {name: cells[name] for name in names}, users, in_points(metric, self.results))

    def _counted(self, metric: MetricResult) -> dict[str, int]:
        return {name: users - metric.waiting.get(name, 0) for name, users in self.results.users.items()}


def _matured(metric: MetricResult) -> Cells:
    """The comparisons that the recommendation goes by."""
    return {name: getattr(cell, "matured", None) or cell for name, cell in metric.variants.items()}

"""What the Monitoring tab shows of one period, or of all time."""

import statistics
from collections.abc import Mapping
from datetime import datetime, timedelta, tzinfo
from functools import cached_property

from reports import formats
from reports.charts.figure import Figure
from reports.charts.over_time import Line, Times, values_figure
from reports.charts.plot import Values
from reports.charts.run_lengths import run_lengths_figure
from reports.models.base import Unit
from reports.models.feature import FeatureReport
from reports.models.monitoring import Basis, Monitored, RunFigures, StatusCount
from reports.pages.feature_names import dates_of, finished_key, key_of, split_of
from reports.pages.feature_spikes import ErrorSpike, error_spikes

NO_NODE = "No node"

_RECENT = timedelta(days=14)
_THIN = 0.25  # of the usual number of requests

_MOST_INLINE_POINTS = 1000  # in each chart


class MonitoringTab:
    def __init__(self, report: FeatureReport, places: dict[str, int], zone: tzinfo) -> None:
        periods = {key_of(period): period for period in reversed(report.periods)}
        self.options = [(key, dates_of(each, zone) + split_of(each)) for key, each in periods.items()]
        self.options.append(("all", "All time"))
        self.frozen = [key for key, each in periods.items() if each.frozen]
        self.current = self.options[0][0]
        self.views = {key: MonitoringView(each, places, zone) for key, each in periods.items()}
        # While there is one period, it is usually all time too, and is drawn only once.
        only = [view for view in self.views.values() if len(periods) == 1 and view.shows(report.all_time)]
        self.views["all"] = only[0] if only else MonitoringView(report.all_time, places, zone)
        self.bases = {basis.key: basis for basis in report.bases}
        self.outcomes = {
            basis.key: basis.label if basis.kind == "metric" else f"“{basis.label}” events"
            for basis in report.bases
            if basis.kind in ("metric", "event") and not basis.same_as
        }
        self._report, self._periods = report, periods

    def finished(self, key: str) -> str | None:
        period, view = self._periods.get(key), self.views[key]
        return finished_key(self._report, period, Monitored.model_fields, view.variant_options) if period else None

    @property
    def is_light(self) -> bool:
        """Whether the current period may be in the page itself. A heavy one loads when its tab is opened."""
        view = self.views[self.current]
        return len(view.trend.times) * len(view.variants) <= _MOST_INLINE_POINTS

    @property
    def earlier_spikes(self) -> list[ErrorSpike]:
        """Recent ones that the current period is too young to show."""
        whole, start = self.views["all"], self._report.periods[-1].start
        return [each for each in whole.spikes if self._report.as_of - _RECENT <= whole.time_of(each.first) < start]


class MonitoringView:
    MOST_VARIANTS, MOST_NODES = 5, 6  # that may be ticked at once

    def __init__(self, monitored: Monitored, places: dict[str, int], zone: tzinfo) -> None:
        self.monitored, self.trend, self.places, self.zone = monitored, monitored.trend, places, zone
        self.variants = dict(sorted(monitored.monitoring.items(), key=lambda item: places[item[0]]))
        self.nodes = sorted({node for each in self.variants.values() for node in each.nodes}, key=lambda n: (not n, n))
        self.node_figures = [figures for each in self.variants.values() for figures in each.nodes.values()]
        self.runs: dict[str, RunFigures] = {name: each.runs for name, each in self.variants.items() if each.runs}
        # Nodes take the colours after the variants', so that charts side by side do not seem to share a line.
        charted = [node for node in self.nodes if node in self.trend.node_requests]
        first = max(map(places.__getitem__, self.variants), default=-1) + 1
        self.node_places = {node: place for place, node in enumerate(charted, first)}

    def shows(self, other: Monitored) -> bool:
        return all(getattr(self.monitored, field) == getattr(other, field) for field in Monitored.model_fields)

    @property
    def variant_options(self) -> list[tuple[int, str]]:
        return [(self.places[name], name) for name in self.variants]

    @property
    def node_options(self) -> list[tuple[int, str]]:
        return [(place, node or NO_NODE) for node, place in self.node_places.items()]

    @property
    def ticked(self) -> list[int]:
        """The places of the series that show at first: the busiest, after any with a spike of errors."""
        variants = sorted(self.variants, key=lambda name: (-self.variants[name].requests, -self.variants[name].users))
        nodes = sorted(self.node_places, key=lambda node: -sum(self.trend.node_requests[node]))
        variants = [*dict.fromkeys([*(spike.name for spike in self._variant_spikes), *variants])][: self.MOST_VARIANTS]
        nodes = [*dict.fromkeys([*(spike.name for spike in self.node_spikes), *nodes])][: self.MOST_NODES]
        return [*map(self.places.__getitem__, variants), *map(self.node_places.__getitem__, nodes)]

    @cached_property
    def node_spikes(self) -> list[ErrorSpike]:
        return error_spikes(self.trend.nodes.get("error_rate", {}), self.trend.node_requests)

    @cached_property
    def spikes(self) -> list[ErrorSpike]:
        """Those of nodes, and then those of variants that no node's explains."""
        explained = {step for spike in self.node_spikes for step in range(spike.first, spike.last + 1)}
        return [*self.node_spikes, *(spike for spike in self._variant_spikes if spike.first not in explained)]

    def subject_of(self, spike: ErrorSpike) -> str:
        if spike not in self.node_spikes:
            return f"variant “{spike.name}”"
        return f"node “{spike.name}”" if spike.name else "requests with no node"

    def dates_of(self, spike: ErrorSpike) -> str:
        first, last = (self._times.column.printed[step] for step in (spike.first, spike.last))
        return first if first == last else formats.span(first, last)

    def time_of(self, step: int) -> datetime:
        return self.trend.times[step]

    @property
    def statuses(self) -> list[tuple[str, bool, dict[str, StatusCount]]]:
        """Each status, whether it is an error, and its count by variant: ok, the errors, then other failures."""
        found: dict[tuple[str, bool], dict[str, StatusCount]] = {}
        for name, figures in self.variants.items():
            for each in figures.statuses:
                found.setdefault((each.status, each.is_error), {})[name] = each
        order = sorted(found, key=lambda key: (key[0] != "ok", not key[1], key[0]))
        return [(*key, found[key]) for key in order]

    @cached_property
    def requests_by_step(self) -> list[int]:
        return list(map(sum, zip(*self.trend.requests.values(), strict=True)))

    @cached_property
    def ends_thinly(self) -> bool:
        """Whether the last step has so few requests, as when a day has just begun, that its points may be far off."""
        counts = self.requests_by_step
        return len(counts) > 2 and counts[-1] < _THIN * statistics.median(counts)

    @property
    def runs_differ_in_length(self) -> bool:
        return len({each.requests for runs in self.runs.values() for each in runs.lengths}) > 1

    def has(self, figure: str) -> bool:
        """Whether any variant has this figure of its requests."""
        return any(getattr(each, figure) is not None for each in self.variants.values())

    def values_of(self, basis: Basis) -> dict[str, float | None]:
        return {name: each.bases.get(basis.key) for name, each in self.variants.items()}

    def by_variant(self, basis: Basis) -> Figure | None:
        values = self.trend.values.get(basis.key, {})
        return self._figure(f"{basis.label} by variant", values, self.places, basis.unit)

    def by_node(self, basis: Basis) -> Figure | None:
        values = self.trend.nodes.get(basis.key, {})
        return self._figure(f"{basis.label} by node", values, self.node_places, basis.unit)

    def requests_figures(self) -> tuple[Figure | None, Figure | None]:
        return (
            self._figure("Requests by variant", self.trend.requests, self.places, "number"),
            self._figure("Requests by node", self.trend.node_requests, self.node_places, "number"),
        )

    def lengths_figure(self) -> Figure:
        return run_lengths_figure([(self.places[name], name, runs.lengths) for name, runs in self.runs.items()])

    def _figure(self, title: str, values: Mapping[str, Values], places: dict[str, int], unit: Unit) -> Figure | None:
        lines = [Line(place, name or NO_NODE, values[name]) for name, place in places.items() if name in values]
        known = [value for line in lines for value in line.values if value is not None]
        if not known:
            return None
        return values_figure(
            title, self._times, lines, formats.alike(known, unit), height=190, pale_end=self.ends_thinly
        )

    @cached_property
    def _variant_spikes(self) -> list[ErrorSpike]:
        return error_spikes(self.trend.values.get("error_rate", {}), self.trend.requests)

    @cached_property
    def _times(self) -> Times:
        return Times(self.trend.times, self.zone, daily=self.trend.step == "day")

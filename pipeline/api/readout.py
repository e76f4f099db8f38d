"""One project, opened for reading."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, TypeVar

import pandas as pd

from pipeline.api import decision_frames, evaluation_frames, frames, spend_frames
from pipeline.config.load import load_project
from pipeline.config.project import Project
from pipeline.dashboards.cohort import select
from pipeline.dashboards.definition import Cohort, Query
from pipeline.dashboards.query import answer
from pipeline.dashboards.refusals import checked
from pipeline.dashboards.sources import stored_runs
from pipeline.errors import UserError, did_you_mean
from pipeline.store.blobs import Blobs, open_blobs
from pipeline.store.cache import Cache, OverlayCache
from pipeline.store.layout import MARKER
from pipeline.store.store import Store
from pipeline.traffic.power.plans import plan_test
from pipeline.traffic.power.request import plan_request
from pipeline.traffic.user_values import user_values
from reports import paths
from reports.models.base import Model
from reports.models.dashboard import DashboardReport, Grain
from reports.models.decision import DecisionReport
from reports.models.evaluation import EvaluationReport
from reports.models.experiment import ExperimentReport
from reports.models.feature import DatedResults, FeatureReport
from reports.models.power import AbTestPlan
from reports.models.spend import SpendReport

Report = TypeVar("Report", bound=Model)
Named = TypeVar("Named")
Texts = str | Sequence[str]
Sort = Literal["group", "measure_ascending", "measure_descending"]


def open_project(path: str | PathLike[str] = "readout.yaml") -> "Readout":
    """The project in this file, or in this folder's readout.yaml."""
    place = Path(path).expanduser()
    return Readout(load_project(place / "readout.yaml" if place.is_dir() else place))


@dataclass(frozen=True)
class _StoreWithOwnCache(Store):
    """A run clears from the store's cache whatever it did not use itself, so a notebook only reads that one."""

    scratch: Blobs
    caches: dict[str, Cache] = field(default_factory=dict)

    def cache(self, namespace: str) -> Cache:
        return self.caches.setdefault(namespace, OverlayCache(self.scratch, namespace, super().cache(namespace)))


class Readout:
    """Each call sees what the latest run left. None reads a source, takes a lock, or changes the store or the site."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._site = open_blobs(project.locate(project.publish))

    @property
    def features(self) -> dict[str, FeatureReport]:
        """The published reports of features, by name."""
        return {report.name: report for report in self._published("features", FeatureReport)}

    @property
    def experiments(self) -> dict[str, ExperimentReport]:
        """The published reports of card experiments, by name."""
        return {report.name: report for report in self._published("experiments", ExperimentReport)}

    @property
    def evaluations(self) -> dict[str, EvaluationReport]:
        """The published reports of evaluations, by name."""
        return {report.name: report for report in self._published("evaluations", EvaluationReport)}

    @property
    def dashboards(self) -> dict[str, DashboardReport]:
        """The published dashboards, by name; outside the default group, by `group/name`."""
        reports = self._published("dashboards", DashboardReport)
        return {("" if each.group == "default" else f"{each.group}/") + each.name: each for each in reports}

    @property
    def spend_report(self) -> SpendReport:
        """The published Spend report."""
        if not (reports := self._published("spend", SpendReport)):
            raise UserError("There is no Spend report. It needs requests or runs, and `readout run`.")
        return reports[0]

    @property
    def decision_report(self) -> DecisionReport:
        """The published Decisions report, which is empty until a decision is recorded."""
        nothing = DecisionReport(
            as_of=None, monthly_saving_usd=None, pending_saving_usd=None, decisions=[], problems=[]
        )
        return next(iter(self._published("decisions", DecisionReport)), nothing)

    def spend(self, by: spend_frames.Breakdown = "feature", *, days: int | None = None) -> pd.DataFrame:
        """A row per feature, model, node or day, over the last 7, 30 or 90 whole days, or by default all time."""
        return spend_frames.spend(self.spend_report, by, days)

    def spend_changes(self) -> pd.DataFrame:
        """A row per shift or spike in a feature's cost per request, error rate or p95 latency, newest first."""
        return spend_frames.changes(self.spend_report)

    def results(
        self, feature: str, *, test: int | None = None, period: int | None = None, baseline: str | None = None
    ) -> pd.DataFrame:
        """A row per judged metric and variant, by default of the latest test. Tests and periods count from 0."""
        found = self._dated(feature, test, period)
        if baseline is not None:
            _one("routed variant", baseline, dict.fromkeys(found.routed))
        return frames.results(found, baseline or found.baseline)

    def recommendations(self, feature: str, *, test: int | None = None) -> pd.DataFrame:
        """A row per variant but the baseline, with what to do about it, by default after the latest test."""
        return frames.recommendations(self._dated(feature, test, None))

    def plan(
        self,
        feature: str,
        change: str | float | None = None,
        *,
        weights: Sequence[float] = (50, 50),
        metric: str | None = None,
    ) -> AbTestPlan:
        """What `readout plan --json` prints."""
        return plan_test(self._local_project, self._store, feature, plan_request(change, weights, metric))

    def decisions(self) -> pd.DataFrame:
        """A row per published decision, newest first."""
        return decision_frames.decisions(self.decision_report)

    def decision_figures(self) -> pd.DataFrame:
        """A row per decision, metric and variant, as they stood when it was decided."""
        return decision_frames.figures(self.decision_report)

    def monitoring(self, feature: str, *, period: int = -1) -> pd.DataFrame:
        """A row per variant, with its raw figures."""
        return frames.monitoring(_numbered("periods", feature, self._feature(feature).periods, period))

    def card_metrics(self, experiment: str) -> pd.DataFrame:
        """A row per metric and variant, with its likely range."""
        return frames.card_metrics(_one("published experiment", experiment, self.experiments))

    def cards(self, experiment: str) -> pd.DataFrame:
        """A row per card, left-out ones too."""
        return frames.cards(_one("published experiment", experiment, self.experiments))

    def leaderboard(self, evaluation: str) -> pd.DataFrame:
        """A row per variant, best first, with its score, ranks and cost."""
        return evaluation_frames.leaderboard(_one("published evaluation", evaluation, self.evaluations))

    def pairs(self, evaluation: str) -> pd.DataFrame:
        """A row per pair of variants, compared on the tasks that both ran."""
        return evaluation_frames.pairs(_one("published evaluation", evaluation, self.evaluations))

    def task_scores(self, evaluation: str) -> pd.DataFrame:
        """A row per task and a column per variant, with the mean of its attempts."""
        return evaluation_frames.task_scores(_one("published evaluation", evaluation, self.evaluations))

    def chart(self, dashboard: str, title: str) -> pd.DataFrame:
        """The table behind one chart of a saved dashboard."""
        charts = _one("published dashboard", dashboard, self.dashboards).charts
        chart = _one("chart", title, {chart.title: chart for chart in charts})
        if chart.result is None:
            raise UserError(f"The chart {title!r} is broken. {chart.error}")
        return frames.answer(chart.result)

    def query(
        self,
        measures: Texts,
        *,
        group_by: Texts = (),
        filters: Texts = (),
        grain: Grain = "run",
        cohort: Mapping[str, Texts] | None = None,
        sort: Sort = "group",
        sort_measure: int = 0,
    ) -> pd.DataFrame:
        """One question of the stored runs, in the words of a saved dashboard's chart."""
        asked = {"measures": measures, "group_by": group_by, "filters": filters, "sort_measure": sort_measure}
        query = checked(Query, asked | {"grain": grain, "sort": sort})
        result = answer(select(stored_runs(self.project, self._store), checked(Cohort, dict(cohort or {}))), query)
        if result.truncated:
            warnings.warn(f"These are the first {len(result.rows):,} of {result.group_count:,} groups.", stacklevel=2)
        return frames.answer(result)

    def user_values(self, feature: str, *, period: int | None = None) -> pd.DataFrame:
        """A row per kept user, by default of the latest test, with their variant and each metric before capping."""
        return user_values(self._local_project, self._store, feature, period).to_pandas()

    @property
    def _local_project(self) -> Project:
        """A cluster's workers could not reach this machine's cache."""
        return self.project.model_copy(update={"cluster": None})

    @cached_property
    def _store(self) -> Store:
        if not self._has_run():
            raise UserError("The project has no store yet. Run `readout run` first.")
        self._scratch = TemporaryDirectory(prefix="readout-")  # removed when this object goes
        return _StoreWithOwnCache(**vars(Store.open(self.project)), scratch=open_blobs(self._scratch.name))

    def _has_run(self) -> bool:
        try:
            return bool(open_blobs(self.project.locate(self.project.store)).get(MARKER))
        except FileNotFoundError:
            return False

    def _published(self, folder: str, model: type[Report]) -> list[Report]:
        keys = [key for key in self._site.list(f"{folder}/") if key == paths.report_of(key.rpartition("/")[0])]
        return [model.model_validate_json(self._site.get(key)) for key in sorted(keys)]

    def _feature(self, name: str) -> FeatureReport:
        return _one("published feature", name, self.features)

    def _dated(self, feature: str, test: int | None, period: int | None) -> DatedResults:
        report = self._feature(feature)
        if test is not None and period is not None:
            raise UserError("Give either `test` or `period`.")
        if test is None and (period is not None or not report.tests):
            return _numbered("periods", feature, report.periods, -1 if period is None else period)
        return _numbered("tests", feature, report.tests, -1 if test is None else test)


def _numbered(kind: str, feature: str, known: Sequence[Named], number: int) -> Named:
    if not known:
        raise UserError(f"{feature!r} has no {kind}.")
    if not -len(known) <= number < len(known):
        raise UserError(f"The {kind} of {feature!r} are numbered 0 to {len(known) - 1}, oldest first.")
    return known[number]


def _one(kind: str, name: str, known: Mapping[str, Named]) -> Named:
    if name not in known:
        listed = f" There are: {', '.join(list(known)[:20])}." if known else " Run `readout run` first."
        raise UserError(f"No {kind} is named {name!r}.{did_you_mean(name, known) or listed}")
    return known[name]

"""Saved dashboards, answered. What is wrong with one is said in its own report, and holds up no other."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, get_args

from pipeline.config.project import Project
from pipeline.dashboards.cohort import Selection, select
from pipeline.dashboards.definition import MAX_CHARTS, Chart, Dashboard, DashboardHeader
from pipeline.dashboards.grammar import Filter, Measure
from pipeline.dashboards.keys import Keys
from pipeline.dashboards.query import answer, check_keys
from pipeline.dashboards.refusals import Refusal, Unanswerable, checked
from pipeline.dashboards.runs import Runs
from pipeline.dashboards.saved import StoredDashboard, saved_dashboards
from pipeline.dashboards.sources import stored_runs
from pipeline.store.store import Store
from pipeline.workers import cores
from reports.models.dashboard import ChartKind, ChartReport, DashboardReport

_MAX_THREADS = 4  # each holds the rows of one query


def dashboard_reports(
    project: Project, store: Store, saved: Sequence[StoredDashboard] | None = None
) -> list[DashboardReport]:
    runs = stored_runs(project, store)
    saved = saved_dashboards(project, store) if saved is None else saved
    with ThreadPoolExecutor(cores(_MAX_THREADS)) as pool:
        return list(pool.map(partial(dashboard_report, runs=runs), saved))


def dashboard_problems(project: Project) -> list[str]:
    """What is wrong with the dashboard files, as far as can be told without the runs."""
    problems = []
    for saved in saved_dashboards(project, None):
        try:
            charts = map(_checked, header_and_charts(saved)[1])
            found = [f"chart {place}: {chart}" for place, chart in enumerate(charts, 1) if isinstance(chart, str)]
        except Refusal as refusal:
            found = [str(refusal)]
        problems += [_in_file(saved, problem) for problem in found]
    return problems


def header_and_charts(saved: StoredDashboard) -> tuple[DashboardHeader, list[dict[str, Any]]]:
    """The charts are left unchecked, so that a broken one loses only itself."""
    if saved.error:
        raise Refusal(_in_file(saved, saved.error))
    try:
        header = checked(Dashboard, saved.content | {"charts": []})
    except Refusal as refusal:
        raise Refusal(_in_file(saved, str(refusal))) from None
    charts = saved.content.get("charts") or []
    if not isinstance(charts, list) or len(charts) > MAX_CHARTS or not all(isinstance(c, dict) for c in charts):
        shape = f"`charts` must be a list of at most {MAX_CHARTS} charts, each starting with `- title:`."
        raise Refusal(_in_file(saved, shape))
    return header, charts


def dashboard_report(saved: StoredDashboard, runs: Runs) -> DashboardReport:
    try:
        header, charts = header_and_charts(saved)
        selection = select(runs, header.cohort)
    except Refusal as refusal:
        return DashboardReport(group=saved.group, id=saved.id, name=saved.name, as_of=None, error=str(refusal))
    return DashboardReport(
        group=saved.group,
        id=saved.id,
        name=header.name,
        as_of=selection.newest,
        description=header.description,
        cohort=header.cohort.in_words,
        filters=[Filter.parse(text).in_words for text in header.filters],
        run_count=selection.size,
        missing_run_ids=selection.missing_run_ids,
        charts=[_answered(selection, raw, header.filters, place) for place, raw in enumerate(charts, 1)],
    )


def chart_report(selection: Selection, chart: Chart, shared_filters: Sequence[str]) -> ChartReport:
    """Raises a Refusal."""
    result = answer(selection, chart, shared_filters)
    by = f" by {' and '.join(chart.group_by)}" if chart.group_by else ""
    labels = [measure.label for measure in result.measures]
    subject = f"{labels[1]} against {labels[0]}" if chart.kind == "scatter" else labels[0]
    return ChartReport(
        title=chart.title.strip() or subject + by,
        kind=chart.kind,
        filters=[Filter.parse(text).in_words for text in chart.filters],
        error_bars=chart.parsed_measures.index(Measure.parse(chart.error_bars)) if chart.error_bars else None,
        result=result,
    )


def check_answerable(dashboard: Dashboard, runs: Runs) -> None:
    """Refuses a valid dashboard whose page would show an error, because it asks for what the runs do not have."""
    try:
        selection = select(runs, dashboard.cohort)
    except Refusal as refusal:
        raise Unanswerable([refusal]) from None
    mistakes = []
    for place, chart in enumerate(dashboard.charts):
        try:
            check_keys(Keys(selection, chart.grain), chart, dashboard.filters)
        except Refusal as refusal:
            mistakes.append(refusal.within(f"charts.{place}"))
    if mistakes:
        raise Unanswerable(mistakes)


def _in_file(saved: StoredDashboard, problem: str) -> str:
    return problem if saved.path in problem else f"{saved.path}: {problem}"


def _checked(raw: dict[str, Any]) -> Chart | str:
    try:
        return checked(Chart, raw)
    except Refusal as refusal:
        return str(refusal)


def _answered(selection: Selection, raw: dict[str, Any], shared_filters: list[str], place: int) -> ChartReport:
    chart = _checked(raw)
    if isinstance(chart, Chart):
        try:
            return chart_report(selection, chart, shared_filters)
        except Refusal as refusal:
            chart = str(refusal)
    kind = raw["kind"] if raw.get("kind") in get_args(ChartKind) else "table"
    return ChartReport(title=str(raw.get("title") or f"Chart {place}"), kind=kind, error=chart)

"""The analyse step: makes one kind's reports, running only the tasks whose inputs have changed."""

from functools import partial
from importlib import import_module

from pydantic import BaseModel, Field

from pipeline.costs.prices import price_list
from pipeline.health.alerts import kind_subject, report_subject
from pipeline.health.problems import FAULTS, Problem, fit_to_publish
from pipeline.health.sources import failed_sources
from pipeline.kinds import AnalysisInputs, ReportFile, SerialisedReport, TaskResult, Tasks
from pipeline.publish.files import digest_of
from pipeline.steps.aggregate import last_aggregates
from pipeline.steps.context import RunContext
from pipeline.steps.index import read_entry, read_index, write_index
from pipeline.store.cache import Cache, digest
from pipeline.version import STAGE_VERSIONS
from reports import formats
from reports.kinds import KINDS, ReportKind
from reports.summary import Summary

_TASKS_AT_ONCE = 250  # Their reports are in memory together.


class CachedReport(BaseModel):
    entry: str  # the cache entry of its report.json, which is named by its digest
    summary: Summary
    flaws: list[str]


class FailedReport(BaseModel):
    name: str
    problem: Problem


class CachedTask(BaseModel):
    reports: dict[str, CachedReport]  # by folder; for one that failed, its last good version
    failed: dict[str, FailedReport]
    notes: list[str]


class Analysis(BaseModel):
    """One kind's reports. With a `problem`, they are the last good ones."""

    version: str = ""
    tasks: dict[str, CachedTask] = {}  # by key
    problem: Problem | None = None
    blocked: bool = False  # the problem is that of an earlier step
    redone: int = Field(0, exclude=True)

    @property
    def reports(self) -> dict[str, CachedReport]:
        return dict(sorted(item for task in self.tasks.values() for item in task.reports.items()))

    @property
    def failed(self) -> dict[str, FailedReport]:
        return {folder: report for task in self.tasks.values() for folder, report in task.failed.items()}

    def failures(self, kind: ReportKind) -> dict[str, Problem]:
        """Returns what failed in this step itself, by subject."""
        if self.problem:
            return {} if self.blocked else {kind_subject(kind): self.problem}
        return {report_subject(kind, report.name): report.problem for report in self.failed.values()}


def analyse(run: RunContext, kind: ReportKind, *, rebuild: bool = False) -> Analysis:
    """A fault is returned in the analysis, never raised, and the next run tries that task again."""
    run.lock.check()
    before = last_analysis(run, kind)
    blocker = failed_sources(map(run.status, kind.tables)) or (kind.reads_aggregates and last_aggregates(run).problem)
    try:
        if not _has_source(run, kind):
            analysis = Analysis()
        # A rebuild is the user's word that rows which are gone should be forgotten.
        elif problem := blocker or (not rebuild and _emptied(run, kind, before)):
            analysis = before.model_copy(update={"problem": problem, "blocked": bool(blocker)})
        else:
            analysis = _run_tasks(run, kind, before)
    except FAULTS as error:
        analysis = before.model_copy(update={"problem": Problem.of(error, run.project), "blocked": False})
    if analysis != before:
        write_index(run.store.cache(kind.folder), analysis, (report.entry for report in analysis.reports.values()))
    return analysis


def last_analysis(run: RunContext, kind: ReportKind) -> Analysis:
    return read_index(run.store.cache(kind.folder), Analysis)


def report_files(run: RunContext, kind: ReportKind, analysis: Analysis) -> dict[str, ReportFile]:
    read = partial(read_entry, run.store.cache(kind.folder))
    return {folder: ReportFile(one.entry, partial(read, one.entry)) for folder, one in analysis.reports.items()}


def _has_source(run: RunContext, kind: ReportKind) -> bool:
    """Without one, none of the kind's code is loaded."""
    if kind.from_files:
        return (run.project.folder / kind.project_folder).exists()
    return run.has_rows(kind.main_tables) or any(table in run.project.sources for table in kind.main_tables)


def _emptied(run: RunContext, kind: ReportKind, before: Analysis) -> Problem | None:
    """An export that came out empty must not take its reports off the site."""
    named = [table for table in kind.main_tables if table in run.project.sources]
    if not named or run.has_rows(kind.main_tables) or not any(one.summary.as_of for one in before.reports.values()):
        return None
    return Problem.mistake(
        f"There are no rows in {formats.listed(named, 'or')} any more. Check whatever writes them; "
        "if it should be empty, remove it from `sources`."
    )


def _run_tasks(run: RunContext, kind: ReportKind, before: Analysis) -> Analysis:
    if not kind.from_files and not run.has_rows(kind.main_tables):
        return Analysis()
    tasks, cache = _tasks_of(run, kind), run.store.cache(kind.folder)
    analysis = Analysis(version=f"{STAGE_VERSIONS['aggregate']}.{STAGE_VERSIONS['analyse']}")
    if analysis.version == before.version:
        present = cache.names()
        analysis.tasks = {
            key: task
            for key in tasks.keys
            if (task := before.tasks.get(key))
            and not task.failed
            and all(report.entry in present for report in task.reports.values())
        }
    if due := [key for key in tasks.keys if key not in analysis.tasks]:
        run.log(f"Analysing {kind.folder}")
        last_good = before.reports
        for start in range(0, len(due), _TASKS_AT_ONCE):
            for key, result in tasks.run(due[start : start + _TASKS_AT_ONCE]).items():
                analysis.tasks[key] = _save(run, cache, result, last_good)
                analysis.redone += len(result.reports)
    return analysis


def _tasks_of(run: RunContext, kind: ReportKind) -> Tasks:
    project, store = run.project, run.store
    fingerprint = digest(store.fingerprint(*kind.tables), price_list(project), project.timezone)
    reports: dict[str, ReportFile] = {}
    for other in map(KINDS.__getitem__, kind.reads_reports):
        reports |= report_files(run, other, last_analysis(run, other))
    module = import_module(f"pipeline.kinds.{kind.folder}")
    tasks: Tasks = module.tasks(AnalysisInputs(project, store, fingerprint, reports))
    return tasks


def _save(run: RunContext, cache: Cache, result: TaskResult, last_good: dict[str, CachedReport]) -> CachedTask:
    reports, errors = {}, dict(result.errors)
    flaws = [fit_to_publish(flaw, run.project) for flaw in result.flaws]
    for folder, report in result.reports.items():
        try:
            serialised = report if isinstance(report, SerialisedReport) else SerialisedReport.of(report)
        except FAULTS as error:
            errors[folder] = (report.name, error)
            continue
        reports[folder] = CachedReport(entry=digest_of(serialised.text), summary=serialised.summary, flaws=flaws)
        cache.put(reports[folder].entry, serialised.text)
    failed = {
        folder: FailedReport(name=name, problem=Problem.of(error, run.project))
        for folder, (name, error) in errors.items()
    }
    kept = {folder: last_good[folder] for folder in failed if folder in last_good}
    return CachedTask(reports=reports | kept, failed=failed, notes=result.notes)

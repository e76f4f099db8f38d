"""The plain driver, behind `readout run`: it calls every step in order, under one lock."""

from contextlib import ExitStack, suppress

from pipeline.config.project import Project
from pipeline.health.alerts import AGGREGATES_SUBJECT
from pipeline.health.problems import FAULTS, Problem
from pipeline.health.sources import source_failures
from pipeline.steps.aggregate import aggregate
from pipeline.steps.analyse import analyse
from pipeline.steps.context import Log, RunContext, open_run
from pipeline.steps.health import report_failed_run
from pipeline.steps.index import DamagedCacheError
from pipeline.steps.ingest import DayRange, ingest
from pipeline.steps.publish import RunOutcome, publish
from pipeline.steps.render import render
from pipeline.tables import TABLES
from reports.kinds import KINDS


def run_steps(
    project: Project,
    log: Log = lambda line: None,
    *,
    days: DayRange | None = None,
    rebuild: bool = False,
    agreed: bool = False,
) -> tuple[RunOutcome, dict[str, Problem]]:
    """Returns what was published, and the sources and reports that failed. It raises if nothing could be published."""
    with ExitStack() as stack:
        run = None
        try:
            run = stack.enter_context(open_run(project, log))
            with suppress(DamagedCacheError):
                outcome, failures = _each_step(run, days, rebuild, agreed)
                if not any(problem.repairable for problem in failures.values()):
                    return outcome, failures
            log("Repairing damaged files in the store")
            return _each_step(run, None, False, agreed)
        except FAULTS as error:
            report_failed_run(project, Problem.of(error, project).public, run.lock if run else None)
            raise


def _each_step(
    run: RunContext, days: DayRange | None, rebuild: bool, agreed: bool
) -> tuple[RunOutcome, dict[str, Problem]]:
    failures: dict[str, Problem] = {}
    for table in TABLES:
        failures |= source_failures(run.project, ingest(run, table, days, rebuild=rebuild))
    if problem := aggregate(run, agreed=agreed).problem:
        failures[AGGREGATES_SUBJECT] = problem
    for kind in KINDS.values():
        failures |= analyse(run, kind, rebuild=rebuild).failures(kind)
    failures |= render(run).failures
    return publish(run), failures

"""The assets after the tables: the daily aggregates, each kind of report, the site, and the site as published."""

from collections.abc import Iterator, Sequence
from functools import partial

import dagster as dg

from pipeline.assets.resources import Mount
from pipeline.assets.step import PUBLISHED, Metadata, Step, StepResult, link_to, step_asset
from pipeline.assets.tables import table_dependency
from pipeline.config.project import Project
from pipeline.health.alerts import AGGREGATES_SUBJECT, kind_subject
from pipeline.health.problems import Problem
from pipeline.steps.aggregate import AGGREGATED_TABLES, aggregate
from pipeline.steps.analyse import Analysis, analyse
from pipeline.steps.context import RunContext
from pipeline.steps.publish import publish
from pipeline.steps.render import render
from pipeline.store.cache import digest
from reports import paths
from reports.kinds import KINDS, ReportKind

_AGGREGATES, _UPDATED, _VALID = "daily_aggregates", "could_be_updated", "definitions_are_valid"
_CHECKS = {
    _UPDATED: "It was brought up to date. If not, the reports concerned keep their last good page.",
    "assignment_ratio": "Each test's variants got their intended shares: there is no sample ratio mismatch (SRM).",
    "mixed_users": "In each test, few users saw more than one variant.",
    _VALID: "No file that defines one of these reports has a mistake.",
}
_MOST_ANSWERS, _MOST_LINKS = 200, 25


def report_assets(mount: Mount) -> Iterator[dg.AssetsDefinition]:
    def asset(
        name: str,
        group: str,
        about: str,
        step: Step,
        tables: Sequence[str],
        after: Sequence[str],
        checks: Sequence[str],
    ) -> dg.AssetsDefinition:
        deps = [*(table_dependency(mount, table) for table in tables), *(dg.AssetDep(mount.key(one)) for one in after)]
        spec = dg.AssetSpec(mount.key(name), description=about, group_name=mount.name(group), deps=deps)
        specs = [dg.AssetCheckSpec(check, asset=spec.key, description=_CHECKS[check]) for check in checks]
        return step_asset(mount, spec, step, specs)

    about = "Each day of traffic, reduced once for A/B tests and Spend."
    yield asset(_AGGREGATES, "reports", about, _aggregate, AGGREGATED_TABLES, [], [_UPDATED])
    for kind in KINDS.values():
        after = [*([_AGGREGATES] if kind.reads_aggregates else []), *(KINDS[one].folder for one in kind.reads_reports)]
        checks = [_UPDATED, *_data_checks(kind)]
        yield asset(kind.folder, "reports", kind.description, partial(_analyse, kind), kind.tables, after, checks)
    about = "Each report's page, drawn again only when the report has changed."
    yield asset("site", "publishing", about, _render, [], [kind.folder for kind in KINDS.values()], [_UPDATED])
    about = "The site where readers find it, with Home and Health. Each change makes a snapshot."
    yield asset(PUBLISHED, "publishing", about, _publish, [], ["site"], [])


def _aggregate(context: dg.AssetExecutionContext, run: RunContext, rebuild: bool) -> StepResult:
    result = aggregate(run)
    failures = {AGGREGATES_SUBJECT: result.problem} if result.problem else {}
    return StepResult(
        None if failures else result.key, {"days redone": len(result.redone)}, [_updated(failures)], failures
    )


def _analyse(kind: ReportKind, context: dg.AssetExecutionContext, run: RunContext, rebuild: bool) -> StepResult:
    analysis = analyse(run, kind, rebuild=rebuild)
    failures = {kind_subject(kind): analysis.problem} if analysis.problem else analysis.failures(kind)
    checks = [_updated(failures), *(_data_check(name, analysis) for name in _data_checks(kind))]
    version = digest(analysis.version, sorted(analysis.tasks), [report.entry for report in analysis.reports.values()])
    return StepResult(None if analysis.problem else version, _answers(run.project, analysis), checks, failures)


def _render(context: dg.AssetExecutionContext, run: RunContext, rebuild: bool) -> StepResult:
    rendered = render(run)
    version = digest([page.key for page in rendered.pages.values()])
    metadata = {"pages": len(rendered.summaries), "drawn": rendered.redone}
    return StepResult(version, metadata, [_updated(rendered.failures)], rendered.failures)


def _publish(context: dg.AssetExecutionContext, run: RunContext, rebuild: bool) -> StepResult:
    outcome = publish(run)
    for warning in outcome.warnings:
        context.log.warning(warning)
    published = outcome.published
    metadata = {
        "home page": link_to(run.project, paths.HOME),
        "health": outcome.health.state,
        "snapshot": published.snapshot or "none",
        "changes": published.changes.summary if published.changes else published.withheld or "Nothing changed.",
    }
    return StepResult(published.snapshot or "none", metadata)


def _answers(project: Project, analysis: Analysis) -> Metadata:
    summaries = [report.summary for report in analysis.reports.values()]
    rows = [{"report": one.name, "status": one.status, "answer": one.answer} for one in summaries[:_MOST_ANSWERS]]
    schema = dg.TableSchema([dg.TableColumn(name) for name in ("report", "status", "answer")])
    return {
        "reports": len(summaries),
        "redone": analysis.redone,
        "answers": dg.MetadataValue.table([dg.TableRecord(dict(row)) for row in rows], schema),
        **{folder: link_to(project, paths.page_of(folder)) for folder in list(analysis.reports)[:_MOST_LINKS]},
    }


def _updated(failures: dict[str, Problem]) -> dg.AssetCheckResult:
    causes = {subject: problem.public for subject, problem in failures.items()}
    return dg.AssetCheckResult(check_name=_UPDATED, passed=not failures, metadata=causes)


def _data_checks(kind: ReportKind) -> tuple[str, ...]:
    return (*kind.checks, *([_VALID] if kind.from_files else []))


def _data_check(name: str, analysis: Analysis) -> dg.AssetCheckResult:
    """These only warn, since a report that fails one says so itself, and must still be published."""
    findings = {}
    for folder, report in analysis.reports.items():
        failed = [check.detail for check in report.summary.checks if check.name == name and not check.passed]
        if found := report.flaws if name == _VALID else failed:
            findings[folder] = " ".join(found)
    return dg.AssetCheckResult(
        check_name=name, passed=not findings, metadata=findings, severity=dg.AssetCheckSeverity.WARN
    )

"""The assets after the tables: the daily aggregates, each kind of report, the site, and the site as published."""

from collections.abc import Iterator
from functools import partial

import dagster as dg

from pipeline.assets.resources import Mount
from pipeline.assets.step import Metadata, StepResult, link_to, step_asset
from pipeline.assets.tables import table_dependency
from pipeline.config.project import Project
from pipeline.health.alerts import AGGREGATES_SUBJECT, kind_subject
from pipeline.steps.aggregate import AGGREGATED_TABLES, aggregate
from pipeline.steps.analyse import Analysis, analyse
from pipeline.steps.context import RunContext
from pipeline.steps.publish import publish
from pipeline.steps.render import render
from pipeline.store.cache import digest
from reports import paths
from reports.kinds import KINDS, ReportKind

_AGGREGATES, _VALID = "daily_aggregates", "definitions_are_valid"
_CHECKS = {
    "assignment_ratio": "Each test's variants got their intended shares: there is no sample ratio mismatch (SRM).",
    "mixed_users": "In each test, few users saw more than one variant.",
    _VALID: "No file that defines one of these reports has a mistake.",
}
_MOST_ANSWERS, _MOST_LINKS = 200, 25


def report_assets(mount: Mount) -> Iterator[dg.AssetsDefinition]:
    def spec(name: str, group: str, description: str, deps: list[dg.AssetDep | dg.AssetKey]) -> dg.AssetSpec:
        return dg.AssetSpec(mount.key(name), description=description, group_name=mount.name(group), deps=deps)

    tables = partial(map, partial(table_dependency, mount))
    about = "Each day of traffic, reduced once for A/B tests and Spend."
    yield step_asset(mount, spec(_AGGREGATES, "reports", about, [*tables(AGGREGATED_TABLES)]), _aggregate)
    for kind in KINDS.values():
        earlier = [*([_AGGREGATES] if kind.reads_aggregates else []), *(KINDS[k].folder for k in kind.reads_reports)]
        reports = spec(kind.folder, "reports", kind.description, [*tables(kind.tables), *map(mount.key, earlier)])
        checks = [dg.AssetCheckSpec(name, asset=reports.key, description=_CHECKS[name]) for name in _check_names(kind)]
        yield step_asset(mount, reports, partial(_analyse, kind), checks)
    about = "Each report's page, drawn again only when the report has changed."
    yield step_asset(mount, spec("site", "publishing", about, [mount.key(k.folder) for k in KINDS.values()]), _render)
    about = "The site where readers find it, with Home and Health. Each change makes a snapshot."
    yield step_asset(mount, spec("published", "publishing", about, [mount.key("site")]), _publish)


def _aggregate(context: dg.AssetExecutionContext, run: RunContext, rebuild: bool) -> StepResult:
    result = aggregate(run)
    return StepResult(None, failures={AGGREGATES_SUBJECT: result.problem}) if result.problem else StepResult(result.key)


def _analyse(kind: ReportKind, context: dg.AssetExecutionContext, run: RunContext, rebuild: bool) -> StepResult:
    analysis = analyse(run, kind, rebuild=rebuild)
    checks = [_check(name, analysis) for name in _check_names(kind)]
    if analysis.problem:
        return StepResult(None, checks=checks, failures={kind_subject(kind): analysis.problem})
    version = digest(analysis.version, sorted(analysis.tasks), [report.entry for report in analysis.reports.values()])
    return StepResult(version, _answers(run.project, analysis), checks, analysis.failures(kind))


def _render(context: dg.AssetExecutionContext, run: RunContext, rebuild: bool) -> StepResult:
    rendered = render(run)
    version = digest([page.key for page in rendered.pages.values()])
    return StepResult(version, {"pages": len(rendered.summaries), "drawn": rendered.redone}, [], rendered.failures)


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


def _check_names(kind: ReportKind) -> tuple[str, ...]:
    return (*kind.checks, *([_VALID] if kind.from_files else []))


def _check(name: str, analysis: Analysis) -> dg.AssetCheckResult:
    """These only warn, since a report that fails one says so itself, and must still be published."""
    findings = {}
    for folder, report in analysis.reports.items():
        failed = [check.detail for check in report.summary.checks if check.name == name and not check.passed]
        if found := report.flaws if name == _VALID else failed:
            findings[folder] = " ".join(found)
    return dg.AssetCheckResult(
        check_name=name, passed=not findings, metadata=findings, severity=dg.AssetCheckSeverity.WARN
    )

"""What each materialisation and check shows in Dagster."""

from typing import Any

import dagster as dg

from pipeline.build.analysis import Analysis
from pipeline.build.pages import Pages
from pipeline.build.refresh import Outcome
from pipeline.config.project import Project
from pipeline.publish.publisher import address_of
from pipeline.store.status import TableStatus
from reports import paths
from reports.models.health import SourceHealth

Metadata = dict[str, Any]

_MOST_LINKS = 25


def of_table(project: Project, status: TableStatus) -> Metadata:
    newest: Metadata = {"newest row": dg.MetadataValue.timestamp(status.newest)} if status.newest else {}
    return {
        "dagster/row_count": status.rows_stored,
        "files": status.files,
        "files gone": len(status.vanished),
        "rows set aside": status.rows_set_aside,
        **newest,
        "health page": _link(project, paths.HEALTH),
    }


def of_analysis(project: Project, analysis: Analysis) -> Metadata:
    return {
        "reports": len(analysis.reports),
        "worked out afresh": analysis.redone,
        "list": _link(project, paths.page_of(analysis.kind.folder)),
        **{r.folder: _link(project, paths.page_of(r.folder)) for r in analysis.reports[:_MOST_LINKS]},
    }


def of_pages(pages: Pages) -> Metadata:
    summaries = [page.summary for _, page in sorted(pages.rendered.items())]
    answers = [dg.TableRecord({"report": one.name, "answer": one.answer}) for one in summaries[:_MOST_LINKS]]
    return {
        "reports": len(summaries),
        "drawn afresh": pages.redone,
        **({"answers": dg.MetadataValue.table(answers, _text_columns("report", "answer"))} if answers else {}),
    }


def of_outcome(project: Project, outcome: Outcome) -> Metadata:
    published = outcome.published
    return {
        "home page": _link(project, paths.HOME),
        "health": outcome.health.state,
        "snapshot": published.snapshot or "none",
        "changes": published.changes.summary if published.changes else published.withheld or "Nothing changed.",
        "files written": len(published.written),
        "files removed": len(published.removed),
    }


def check_result(source: SourceHealth, check: str, passed: bool, facts: Metadata) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        asset_key=source.table,
        check_name=check,
        passed=passed,
        metadata={**facts, **({} if passed else {"cause and fix": source.problem})},
    )


def _link(project: Project, page: str) -> dg.MetadataValue[str]:
    """A browser follows no link from a web page to a file or a bucket, so those are paths to copy."""
    if project.site_url:
        return dg.MetadataValue.url(f"{project.site_url}/{page}")
    return dg.MetadataValue.path(address_of(project, page))


def _text_columns(*names: str) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(name) for name in names])

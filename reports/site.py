"""Report models in, the site's files out. The same arguments give the same bytes."""

from collections.abc import Sequence
from importlib import import_module
from pkgutil import resolve_name
from types import ModuleType

from reports import paths
from reports.kinds import ReportKind
from reports.models.base import Model
from reports.models.health import Health
from reports.page import Page, SiteInfo
from reports.pages.shell import render_changes, render_shell
from reports.static_files import static_files
from reports.summary import Summary

__all__ = [
    "SiteInfo",
    "Summary",
    "render_changes",
    "render_report",
    "render_shell",
    "render_site",
    "static_files",
    "summarise",
]


def parse_report(kind: ReportKind, text: bytes) -> Model:
    model: type[Model] = resolve_name(f"reports.models.{kind.name}:{kind.name.capitalize()}Report")
    return model.model_validate_json(text)


def summarise(report: Model) -> Summary:
    summary: Summary = _page_module(report).summarise(report)
    return summary


def render_report(
    report: Model, site: SiteInfo, out_of_date: str | None = None, *, text: bytes | None = None
) -> dict[str, bytes]:
    """One report's page, report.json and data.

    `out_of_date` says why it could not be refreshed. `text` is the report.json that it was read from, if it was.
    """
    page = Page(site, summarise(report).path, out_of_date)
    files: dict[str, bytes] = _page_module(report).render(report, page)
    return files | {paths.report_of(page.path.removesuffix("/index.html")): text or report.to_json()}


def render_site(reports: Sequence[Model], site: SiteInfo, health: Health | None = None) -> dict[str, bytes]:
    """A whole site in one go, with no history on its Changes page."""
    files = static_files() | render_shell([summarise(report) for report in reports], health, site)
    for report in reports:
        files |= render_report(report, site)
    return files | render_changes(None, site)


def _page_module(report: Model) -> ModuleType:
    """reports.models.feature is drawn by reports.pages.feature, and so on. A run imports only the kinds that it has."""
    return import_module(type(report).__module__.replace(".models.", ".pages."))

"""Report models in, the site's files out. The same arguments give the same bytes."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pkgutil import resolve_name
from types import ModuleType

from reports import paths
from reports.kinds import KINDS, ReportKind
from reports.models.base import Model
from reports.models.health import Health
from reports.page import UNCHANGED, Page, SiteInfo
from reports.pages.health import render_health, with_notice
from reports.pages.shell import render_changes, render_shell
from reports.static_files import static_files
from reports.summary import Summary

__all__ = [
    "UNCHANGED",
    "SiteInfo",
    "Summary",
    "parse_report",
    "render_changes",
    "render_health",
    "render_report",
    "render_shell",
    "render_site",
    "static_files",
    "summarise",
    "with_notice",
]


def parse_report(kind: ReportKind, text: bytes) -> Model:
    model: type[Model] = resolve_name(f"reports.models.{kind.name}:{kind.name.capitalize()}Report")
    return model.model_validate_json(text)


def summarise(report: object) -> Summary:
    summary: Summary = _page_module(report).summarise(report)
    return summary


def render_report(
    report: Model, site: SiteInfo, *, text: bytes | None = None, published: Sequence[str] = ()
) -> dict[str, bytes]:
    """Returns one report's page, data and report.json. `text` is the report.json that it was read from, if it was.

    A file that is among the `published` paths may be left undrawn, and its content is then `UNCHANGED`.
    """
    page = Page(site, summarise(report).path, published)
    files: dict[str, bytes] = _page_module(report).render(report, page)
    return files | {paths.report_of(page.path.removesuffix("/index.html")): text or report.to_json()}


def render_site(reports: Sequence[Model], site: SiteInfo, health: Health | None = None) -> dict[str, bytes]:
    """Returns a whole site. Without `health` it is a one-off, which has no Health, Changes or empty lists."""
    summaries = [summarise(report) for report in reports]
    sections = tuple(name for name in KINDS if any(summary.kind == name for summary in summaries))
    site = replace(site, sections=sections, one_off=health is None)
    files = static_files() | render_shell(summaries, health, site)
    for report in reports:
        files |= render_report(report, site)
    if not health:
        return files
    behind = (report for report in health.reports if report.is_behind and report.page in files)
    files |= {str(report.page): with_notice(files[str(report.page)], report, site) for report in behind}
    return files | render_changes(None, site)


def _page_module(report: object) -> ModuleType:
    """reports.models.feature is drawn by reports.pages.feature, and so on."""
    return import_module(type(report).__module__.replace(".models.", ".pages."))

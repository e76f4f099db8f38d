"""The Health page, the status files, and the notices by which other pages warn of old figures.

Only status.js knows how things stand now: it replaces the notices in every page, also in a snapshot that a rollback
holds. A page carries its own notice too, for readers without scripts.
"""

from typing import Any

from reports import paths
from reports.models.health import Health, ReportHealth
from reports.page import Page, SiteInfo
from reports.templating import environment

_NOTICES = b"<!--notices-->"


def render_health(health: Health, site: SiteInfo) -> dict[str, bytes]:
    """Returns the only files that hold the clock."""
    notices, home = _notices(), Page(site, paths.HOME)
    behind = {report.page: report for report in health.reports if report.page and report.is_behind}
    # Pages are named by a digest, since `readout serve` gives this file to readers who may not see every dashboard.
    pages = {paths.page_id(path): notices.of_report(home, report) for path, report in behind.items()}
    status = {
        "overdue_at": health.overdue_at and health.overdue_at.isoformat(),
        "overdue": notices.overdue(home, health),
        "everywhere": notices.of_site(home, health),
        "pages": pages | {paths.page_id(paths.HOME): notices.of_home(home, health)},
        "chips": {paths.page_id(path): notices.state_chip(report.state) for path, report in behind.items()},
    }
    return {
        **Page(site, paths.HEALTH).render("health.html", health=health),
        paths.STATUS_SCRIPT: home.html("status.js", status=status).encode(),
        paths.STATUS_JSON: health.to_json(),
    }


def with_notice(html: bytes, report: ReportHealth, site: SiteInfo) -> bytes:
    """Returns a report's page with the warning that it is stale or out of date."""
    notice: str = _notices().of_report(Page(site, str(report.page)), report)
    return html.replace(_NOTICES, notice.encode(), 1)


def _notices() -> Any:
    return environment().get_template("parts/notices.html").module

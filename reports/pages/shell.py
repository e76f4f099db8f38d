"""The pages around the reports: Home, the lists, the guide, Health and Changes."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import get_args

from reports import paths
from reports.kinds import KINDS
from reports.models.changes import HEADINGS, History
from reports.models.experiment import CLARITY_LABELS
from reports.models.health import Health
from reports.page import Page, SiteInfo
from reports.summary import Summary, Tone

_LISTS = {kind.name: kind.page for kind in KINDS.values() if not kind.single}
_URGENCY: tuple[Tone, ...] = get_args(Tone)


def render_shell(summaries: Sequence[Summary], health: Health | None, site: SiteInfo) -> dict[str, bytes]:
    """Only Health and the two status files hold the clock. A site made once, by no pipeline, has no `health`."""
    states = {report.page: report.state for report in health.reports if report.state != "ok"} if health else {}
    by_name = sorted(summaries, key=lambda summary: (summary.group or "", summary.name.casefold(), summary.path))
    by_urgency = sorted(by_name, key=lambda summary: _URGENCY.index(summary.tone))
    urgent = {
        summary.path
        for summary in summaries
        if summary.tone in ("bad", "warn") or states.get(summary.path) in ("out_of_date", "failed")
    }
    files = Page(site, paths.HOME).render(
        "home.html",
        urgent=[summary for summary in by_urgency if summary.path in urgent],
        others=[summary for summary in by_urgency if summary.path not in urgent],
        as_of=max((summary.as_of for summary in summaries if summary.as_of), default=None),
        states=states,
        health=health,
    )
    for kind, path in _LISTS.items():
        listed = sorted((each for each in by_name if each.kind == kind), key=lambda each: _age(each.last_run))
        files |= Page(site, path).render("list.html", kind=kind, summaries=listed, states=states)
    files |= Page(site, paths.GUIDE).render("guide.html", clarity_labels=CLARITY_LABELS)
    health_page = Page(site, paths.HEALTH)
    files |= health_page.render("health.html", health=health)
    files[paths.STATUS_SCRIPT] = _status_script(health, health_page)
    return files | ({paths.STATUS_JSON: health.to_json()} if health else {})


def render_changes(history: History | None, site: SiteInfo) -> dict[str, bytes]:
    entries, pages = (history.entries, set(history.pages)) if history else ([], set())
    return Page(site, paths.CHANGES).render("changes.html", entries=entries, pages=pages, headings=HEADINGS)


def _age(moment: datetime | None) -> float:
    return -moment.timestamp() if moment else float("inf")


def _status_script(health: Health | None, page: Page) -> bytes:
    if health is None or health.overdue_at is None:
        return b"// No run is scheduled, so none can be overdue.\n"
    status = {"checked": page.minute(health.checked_at), "overdue_at": health.overdue_at.isoformat()}
    return f"readout.status({json.dumps(status)});\n".encode()

"""The pages around the reports: Home, the lists, the guide and Changes."""

from collections.abc import Sequence
from datetime import datetime
from typing import get_args

from reports import formats, paths
from reports.kinds import KINDS
from reports.models.changes import HEADINGS, ROUTINE, ChangeHistory, Changes
from reports.models.health import Health
from reports.page import Page, SiteInfo
from reports.pages.health import render_health
from reports.summary import Summary, Tone

_URGENCY: tuple[Tone, ...] = get_args(Tone)


def render_shell(summaries: Sequence[Summary], health: Health | None, site: SiteInfo) -> dict[str, bytes]:
    """Returns every page but the reports and Changes. A list that is empty keeps its address, unless in a one-off."""
    states = {report.page: report.state for report in health.reports if report.is_behind} if health else {}
    by_name = sorted(summaries, key=lambda summary: (summary.group or "", summary.name.casefold(), summary.path))
    files = Page(site, paths.HOME).render(
        "home.html",
        leading=[summary for summary in by_name if summary.highlights],
        with_news=[summary for summary in by_name if summary.news],
        sections=_home_sections(by_name),
        as_of=max((summary.as_of for summary in summaries if summary.as_of), default=None),
        states=states,
        health=health,
    )
    for kind in KINDS.values():
        listed = sorted((each for each in by_name if each.kind == kind.name), key=lambda each: _age(each.last_run))
        if not kind.single and (listed or not site.one_off):
            files |= Page(site, kind.page).render("list.html", kind=kind, summaries=listed, states=states)
    files |= Page(site, paths.GUIDE).render("guide.html")
    return files | (render_health(health, site) if health else {})


def render_changes(history: ChangeHistory | None, site: SiteInfo) -> dict[str, bytes]:
    entries, pages = (history.entries, set(history.pages)) if history else ([], set())
    page = Page(site, paths.CHANGES)
    return page.render("changes.html", entries=entries, pages=pages, headings=HEADINGS, title_of=_title_of)


def _home_sections(summaries: Sequence[Summary]) -> dict[str, list[Summary]]:
    """Puts each report under one heading. One that Home opens with is not listed again."""
    titles = ["Ready to decide", "Needs attention", *(kind.title for kind in KINDS.values())]
    sections: dict[str, list[Summary]] = {title: [] for title in titles}
    decided = {path for summary in summaries for path in summary.decided}
    for summary in sorted(summaries, key=lambda summary: _URGENCY.index(summary.tone)):
        if summary.path in decided and summary.tone != "bad":
            sections[KINDS[summary.kind].title].append(summary.model_copy(update={"status": "Decided", "tone": "good"}))
        elif summary.ready_to_decide and summary.path not in decided:
            sections["Ready to decide"].append(summary)
        elif summary.highlights:
            continue
        elif summary.tone in ("bad", "warn"):
            sections["Needs attention"].append(summary)
        else:
            sections[KINDS[summary.kind].title].append(summary)
    return {title: listed for title, listed in sections.items() if listed}


def _title_of(entry: Changes) -> str:
    """Says what matters most in an update. It names no dashboard, since not every reader may see them."""
    if not entry.old:
        return "First update"
    changes = [change for change in entry.changes if paths.group_of(change.page) is None]
    if not changes:
        return "Dashboards changed" if entry.changes else "Pages changed, with the same figures"
    first = changes[0]
    if first.kind == "health":
        return f"{first.report} {first.text}"
    if first.kind in ROUTINE:
        return f"New figures for {formats.some(list(dict.fromkeys(change.report for change in changes)), 3)}"
    return f"{', '.join([first.report, *first.subject[-2:]])}: {first.text}"


def _age(moment: datetime | None) -> float:
    return -moment.timestamp() if moment else float("inf")

"""The Spend page."""

from collections.abc import Mapping
from typing import TypeVar

from reports import formats, spend_wording
from reports.charts.spend import change_figure, daily_figure
from reports.kinds import KINDS
from reports.models.spend import (
    FIGURE_LABELS,
    NO_MODEL,
    DetectedChange,
    SpendReport,
    SpendRow,
    SpendTotals,
    SpendWindow,
    printed_day,
)
from reports.page import Page
from reports.summary import Highlight, Summary

Totals = TypeVar("Totals", bound=SpendTotals)

_CHARTED_DAYS = 90
_MOST_NEWS = 5
_PURPOSES = {
    "health_check": "Health checks",
    "shadow": "Shadow calls",
    "internal": "The gateway's own calls",
    "refused": "Refused for a bad key",
}


def summarise(report: SpendReport) -> Summary:
    recent = report.recent_changes
    unresolved = _unresolved(report)
    window = spend_wording.main_window(report)
    cautions = window.cautions if window and (window.change or 0) < 0 else []  # a fall may only be a gap in the logs
    news = [f"{change.feature}: {spend_wording.in_brief(change)}" for change in sorted(recent, key=_urgency)]
    if len(news) > _MOST_NEWS + 1:
        news[_MOST_NEWS:] = [f"Spend lists {len(news) - _MOST_NEWS:,} more recent changes."]
    return Summary(
        kind="spend",
        name=report.name,
        path=KINDS["spend"].page,
        answer=" ".join([spend_wording.headline(report), *cautions]),
        as_of=report.as_of,
        status=f"{formats.count(len(unresolved), 'change')} for the worse" if unresolved else "",
        tone="warn" if unresolved else "plain",
        size=spend_wording.calls_counted(report.totals.requests, report.totals.runs),
        highlights=_highlights(report),
        news=news,
    )


def render(report: SpendReport, page: Page) -> dict[str, bytes]:
    recent = report.recent_changes
    current = [change for change in report.changes if change in recent or _still_worse(change, report)]
    return page.render(
        "spend.html",
        report=report,
        main=spend_wording.main_window(report),
        windows={window.days: window for window in report.windows},
        daily=daily_figure(report.days[-_CHARTED_DAYS:])
        if any(day.usd for day in report.days[-_CHARTED_DAYS:])
        else None,
        unresolved=_unresolved(report),
        current=sorted(current, key=_urgency),
        earlier=[change for change in report.changes if change not in current],
        unwatched=[feature for feature, figures in report.watched.items() if not figures],
        watched_figures=[
            label for key, label in FIGURE_LABELS.items() if any(key in each for each in report.watched.values())
        ],
        change_figure=change_figure,
        by_spend=_by_spend,
        node_rows=_node_rows,
        purpose_rows=_purpose_rows,
        unpriced_models=_unpriced_models,
        printed_day=printed_day,
        words=spend_wording,
    )


def _highlights(report: SpendReport) -> list[Highlight]:
    window, month = spend_wording.main_window(report), report.month
    totals = window or report.totals
    if totals.usd is None:
        return []
    notes = [spend_wording.against_before(window)] if window else []
    if totals.estimated_usd:
        notes.append(f"{formats.percent(totals.estimated_usd / totals.usd)} estimated from prices")
    label = f"Spend {spend_wording.span_of(window, report)}" if window else "Spend so far"
    highlights = [Highlight(label=label, value=spend_wording.at_least(totals), note="; ".join(filter(None, notes)))]
    if month.projected_usd is not None and report.last_day < month.last_day:
        since = f", from {printed_day(month.first_day)}" if month.first_day.day > 1 else ""
        projected = spend_wording.month_total(report)
        note = f"{spend_wording.dollars(month.usd)} so far"
        if month.usual_pace_usd:
            note += f"; {spend_wording.roughly(month.usual_pace_usd)} if last week’s lull ends"
        highlights.append(Highlight(label=f"Projected for {month.last_day:%B %Y}{since}", value=projected, note=note))
    return highlights


def _unresolved(report: SpendReport) -> list[DetectedChange]:
    return [change for change in report.recent_changes if _still_worse(change, report)]


def _goes_on_worse(change: DetectedChange) -> bool:
    return change.worse and change.last_day is None and not change.undoes


def _still_worse(change: DetectedChange, report: SpendReport) -> bool:
    return _goes_on_worse(change) and (report.last_day - change.day).days < _CHARTED_DAYS


def _urgency(change: DetectedChange) -> tuple[bool, int]:
    """What is worse and goes on comes first, then the newest."""
    return not _goes_on_worse(change), -change.day.toordinal()


def _by_spend(rows: Mapping[str, Totals]) -> list[tuple[str, Totals]]:
    return sorted(rows.items(), key=lambda item: (-(item[1].usd or 0), -item[1].requests, item[0]))


def _node_rows(window: SpendWindow) -> dict[str, SpendRow]:
    return {f"{feature} › {node}": row for feature, nodes in window.nodes.items() for node, row in nodes.items()}


def _purpose_rows(window: SpendWindow) -> dict[str, SpendRow]:
    return {_PURPOSES.get(purpose, purpose): row for purpose, row in window.purposes.items()}


def _unpriced_models(window: SpendWindow) -> list[str]:
    """Those with the most calls of unknown cost come first."""
    unknown = {name: row.unknown_requests + row.unknown_runs for name, row in window.models.items() if name != NO_MODEL}
    return sorted(filter(unknown.get, unknown), key=lambda name: (-unknown[name], name))

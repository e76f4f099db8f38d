"""Changes to the Spend report. A newly found shift or spike is news for the webhook."""

from contextlib import suppress
from datetime import date, tzinfo
from typing import Any

from pydantic import ValidationError

from pipeline.publish.diff.field_diff import FieldDiff, as_list, as_text, dig
from reports.models.spend import RECENT_DAYS, DetectedChange
from reports.spend_wording import in_brief

_SAME_DAYS = 3  # a change's day may move a little as more days come in


def compare_spend(report: FieldDiff, zone: tzinfo) -> None:
    report["total_usd"].named("all time").figure("usd", minor=True)
    report["month"]["projected_usd"].named("projection for the month").figure("usd", minor=True)
    for days, window in report["windows"].through(_by_days).entries():
        window["usd"].named(f"last {days} days").figure("usd")
    for key, noun in (("features", "feature"), ("models", "model")):
        report[key].membership(noun)
        for name, totals in report[key].entries():
            totals["usd"].named(name).named("all time").figure("usd", minor=True)
    known = _changes(report.old)
    for change in _changes(report.new):
        if not any(_is_same(change, each) for each in known):
            age = (date.fromisoformat(as_text(report["last_day"].new)) - change.reached).days
            # An old change turns up when old logs are added, which is no reason to wake anyone.
            report.named(change.feature).note(
                "shift" if age < 2 * RECENT_DAYS else "detail",
                in_brief(change),
                weight=change.worse - age / 1000,
                old=change.before,
                new=change.after,
                alarming=change.worse and not change.undoes and age < 2 * RECENT_DAYS,
            )


def _by_days(windows: Any) -> dict[str, Any]:
    return {as_text(dig(window, "days")): window for window in as_list(windows)}


def _changes(report: Any) -> list[DetectedChange]:
    changes = []
    for entry in as_list(dig(report, "changes")):
        with suppress(ValidationError):  # another release's
            changes.append(DetectedChange.model_validate(entry, extra="ignore"))
    return changes


def _is_same(new: DetectedChange, old: DetectedChange) -> bool:
    """A spike that turns out to last is told again, once, as a shift."""
    alike = (new.feature, new.figure, new.worse) == (old.feature, old.figure, old.worse)
    apart = (max(new.day, old.day) - min(new.reached, old.reached)).days
    return alike and apart <= _SAME_DAYS and (old.kind, new.kind) != ("spike", "shift")

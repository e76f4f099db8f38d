"""Two states of the site, compared report by report."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import partial
from pkgutil import resolve_name
from typing import Any

from pydantic_core import from_json

from pipeline.errors import UserError
from pipeline.publish.diff.field_diff import MISSING, FieldDiff, RankedChange, as_text, dig
from pipeline.publish.files import SiteFile, SiteFiles, is_report, report_folders
from pipeline.publish.provenance import Provenance, causes_between
from pipeline.publish.snapshots import Archive, Snapshot
from pipeline.publish.transfer import for_each
from pipeline.store.blobs import open_blobs
from reports import formats, paths
from reports.kinds import ReportKind, kind_at
from reports.models.changes import HEADINGS, Changes, ReportChange
from reports.models.health import Alert

_RANKS = {kind: rank for rank, kind in enumerate(HEADINGS)}
# A first decision, or a regression in a first run, would otherwise never be told.
_BEGIN_WITH_NEWS = ("decision", "evaluation")
_ALERT_WORDS = {"failed": "failed", "stale": "went stale", "ok": "recovered"}


@dataclass(frozen=True)
class SiteVersion:
    name: str
    files: SiteFiles
    provenance: Provenance | None = None


def version_of(archive: Archive, snapshot: Snapshot) -> SiteVersion:
    return SiteVersion(snapshot.id, archive.files(snapshot), snapshot)


def site_at(location: str, name: str) -> SiteVersion:
    """Reads the reports of a published site, in a folder or a bucket."""
    site = open_blobs(location)
    keys = site.list("")
    reports = for_each(site.get, filter(is_report, keys))
    if paths.HOME not in keys and not any(map(kind_at, reports)):
        raise UserError(f"{name} is not a Readout site: it has no index.html. Name the folder that `publish` names.")
    return SiteVersion(name, {path: SiteFile.of(data) for path, data in reports.items()})


def changes_between(old: SiteVersion | None, new: SiteVersion, zone: tzinfo) -> Changes:
    """With no old side, every report is new."""
    folders = filter(kind_at, report_folders([*(old.files if old else ()), *new.files]))
    if newest := new.provenance.as_of if new.provenance else None:
        folders = filter(lambda folder: _digest(old, folder) != _digest(new, folder), folders)
    reports = for_each(partial(_compare_folder, old, new, zone), folders).values()
    found = [one for changes, _ in reports for one in changes]
    changes = [one.change for one in sorted(found, key=lambda one: (_RANKS[one.change.kind], -one.weight))]
    causes = None
    if old and old.provenance and new.provenance:
        causes = causes_between(old.provenance, new.provenance)
        changes = [*_alert_changes(old.provenance.alerts, new.provenance.alerts), *changes]
    return Changes(
        old=old.name if old else None,
        new=new.name,
        as_of=newest or max((as_of for _, as_of in reports if as_of), default=None),
        causes=None if causes is None else list(causes),
        notes=[f"The {cause} changed: {', '.join(details)}." for cause, details in (causes or {}).items()],
        settings=(causes or {}).get("configuration", []),
        summary=_summary(changes),
        changes=changes,
    )


def _alert_changes(old: list[Alert], new: list[Alert]) -> Iterator[ReportChange]:
    before, after = ({alert.subject: alert for alert in side} for side in (old, new))
    for subject, alert in (before | after).items():
        was, now = (side[subject].state if subject in side else "ok" for side in (before, after))
        if was != now:
            text, is_bad = _ALERT_WORDS[now], now != "ok"
            yield ReportChange(
                kind="health", report=subject, page=alert.page, subject=[], old=was, new=now, text=text, alarming=is_bad
            )


def _digest(side: SiteVersion | None, folder: str) -> str | None:
    file = side.files.get(paths.report_of(folder)) if side else None
    return file.digest if file else None


def _read(side: SiteVersion | None, path: str) -> Any:
    if side is None or path not in side.files:
        return MISSING
    try:
        return from_json(side.files[path].read())
    except ValueError:
        raise UserError(f"{path} in {side.name} is not JSON. `readout run` restores a damaged site.") from None


def _compare_folder(
    old: SiteVersion | None, new: SiteVersion, zone: tzinfo, folder: str
) -> tuple[list[RankedChange], datetime | None]:
    """Returns one report's changes, and the time of its newest row."""
    old_report, new_report = (_read(side, paths.report_of(folder)) for side in (old, new))
    name = as_text(dig(new_report, "name")) or as_text(dig(old_report, "name")) or folder
    report = FieldDiff(old_report, new_report, name, paths.page_of(folder), [])
    kind = kind_at(folder)
    found = _compare(report, kind, zone) if kind and old_report != new_report else []
    try:
        return found, datetime.fromisoformat(as_text(dig(new_report, "as_of"))).astimezone(UTC)
    except ValueError:
        return found, None


def _compare(report: FieldDiff, kind: ReportKind, zone: tzinfo) -> list[RankedChange]:
    compare = resolve_name(f"pipeline.publish.diff.{kind.folder}:compare_{kind.name}")
    if report.old is MISSING:
        report.note("report", f"{kind.noun} added", new="added")
        if kind.name in _BEGIN_WITH_NEWS:
            compare(report, zone)
    elif report.new is MISSING:
        report.note("report", f"{kind.noun} gone", 1, new="gone", alarming=True)
    else:
        compare(report, zone)
    # So that no review passes a report as unchanged only because the change has no name here.
    if not report.found and (fields := sorted(set(_fields_changed(report.old, report.new, "report")))):
        only_time = fields == ["as_of"]
        report.note("detail", "has newer rows, and the same figures" if only_time else "changed in minor details")
    return report.found


def _fields_changed(old: Any, new: Any, name: str) -> Iterator[str]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() & new.keys():
            yield from _fields_changed(old[key], new[key], key)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for before, after in zip(old, new, strict=True):
            yield from _fields_changed(before, after, name)
    else:
        yield name


def _summary(changes: list[ReportChange]) -> str:
    """Returns a sentence such as: 1 verdict changed, 2 reports added and 14 figures moved."""
    counts = Counter(_what_happened(change) for change in changes)
    clauses = [f"{formats.count(count, noun)} {verb}" for (noun, verb), count in counts.items()]
    return f"{formats.listed(clauses)}." if clauses else "No report changed."


def _what_happened(change: ReportChange) -> tuple[str, str]:
    match change.kind:
        case "health":
            return "source" if change.page == paths.HEALTH else "report", change.text
        case "shift":
            return "shift", "found"
        case "report" | "decision":
            return change.kind, str(change.new)
        case "figure":
            return "figure", "moved"
        case "clarity":
            return "comparison", "changed in clarity"
        case "part" | "detail":
            return "other detail", "changed"
        case _:
            return change.kind, "changed"

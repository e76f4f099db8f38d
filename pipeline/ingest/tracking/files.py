"""Bringing a table in step with its sources that are files."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from pipeline.config.project import Project
from pipeline.ingest.listing import could_match, exists, list_source, no_match
from pipeline.ingest.tracking.entries import Entry, Origin, unpacked_name
from pipeline.ingest.tracking.in_workers import read_in_workers
from pipeline.ingest.tracking.overlaps import without_overlaps
from pipeline.ingest.tracking.reading import FileReader
from pipeline.ingest.tracking.recognising import MissingFiles
from pipeline.ingest.tracking.reconciling import Reconciler
from pipeline.store.change import Change
from pipeline.store.records import FileRecord
from pipeline.store.status import Intake

# These say how things stand now, so an edit holds whatever it changes.
_STATEMENTS_OF_THE_PRESENT = ("routing", "cards", "pins")


def sync_files(
    project: Project,
    change: Change,
    origins: list[Origin],
    backfill: tuple[datetime, datetime] | None,
    progress: Callable[[int, int], None],
) -> Intake:
    """FileNotFoundError if a file moved while it was being read."""
    stored = {record.id: change.files.pop(record.id) for record in change.records("file")}
    entries, unmatched = _list(project, change, origins, list(stored.values()))
    at_path = {(record.name, record.reader): record for record in stored.values() if not record.gone}
    now = datetime.now(UTC)
    afresh = {
        record.name
        for record in stored.values()
        if (backfill and record.overlaps(*backfill)) or (record.due and record.due <= now)
    }
    changed: list[Entry] = []
    for entry in entries:
        record = at_path.get((entry.found.name, entry.origin.reader))
        if record and record.etag == entry.found.etag and record.name not in afresh:
            change.files[record.id] = entry.origin.owning(record)
        else:
            changed.append(entry)
    missing = MissingFiles(record for record in stored.values() if record.rows_stored and record.id not in change.files)
    if changed:
        progress(0, len(changed))
        listed = {entry.found.name for entry in entries}
        if not missing:  # knowing a stored file again takes the catalog, which workers lack
            changed = read_in_workers(project, change, changed, listed, progress)
        reader = FileReader(project, change, missing, afresh, listed)
        change.files.update((record.id, record) for record in reader.read_all(changed, progress))
    intake = Intake(unmatched=unmatched)
    successors = _keep_gone(project, change, origins, missing.still_missing(), intake)
    return _reconcile(change, origins, stored, successors, intake)


def _list(
    project: Project, change: Change, origins: list[Origin], stored: list[FileRecord]
) -> tuple[list[Entry], list[str]]:
    """The files to hold, and the sources that name none."""
    entries: list[Entry] = []
    empty = []
    for origin in origins:
        listed = list_source(project, origin.source)
        entries += (Entry(found, origin.at(found.name)) for found in listed)
        if not listed:
            empty.append(origin)
    had_files = {record.source for record in stored}
    for origin in empty:
        has_others = bool(entries) or any(other.label in had_files for other in origins)
        if origin.label not in had_files and not (has_others and could_match(project, origin.source)):
            raise no_match(change.table.name, origin.source)
    entries = without_overlaps(project, change.table, entries)
    return sorted(entries, key=lambda entry: entry.origin.place), [origin.label for origin in empty]


def _keep_gone(
    project: Project, change: Change, origins: list[Origin], missing: list[FileRecord], intake: Intake
) -> dict[int, int]:
    """Keeps the records of the files that are gone. Returns those whose path has just been taken, and by which file."""
    present, labels = change.records("file"), {origin.label for origin in origins}
    names, untouched = {file.name for file in present}, {(file.name, file.etag) for file in present}
    # An emptied file says nothing yet: it may be a rotated log, or an export that is being written.
    speaking = [file for file in present if file.rows_stored or (not change.table.timed and file.length)]
    at_path = {unpacked_name(file.name): file for file in speaking} | {file.name: file for file in speaking}
    by_source = {(file.name, file.source_index): file for file in speaking}
    successors: dict[int, int] = {}
    for old in missing:
        heir = (
            by_source.get((old.name, old.source_index)) or at_path.get(old.name) or at_path.get(unpacked_name(old.name))
        )
        if not old.gone and (old.name, old.etag) in untouched:
            pass  # another source now reads it
        elif heir and old.state != "superseded":
            # A file whose rows all take their time from the project file states that whole moment again.
            if change.table.name in _STATEMENTS_OF_THE_PRESENT or _is_timeless(old, heir, origins):
                change.files[heir.id] = replace(heir, rows_replaced=old.rows_stored)
                intake.replaced.append(old.name)
            else:
                change.files[old.id] = replace(old, state="superseded")
                successors |= {old.id: heir.id} if heir.rows_stored else {}
        elif old.gone:
            change.files[old.id] = old
        elif old.source in labels or old.name in names or not exists(project, old.name):
            change.files[old.id] = replace(old, state="vanished")
        else:  # taken out of the project, and naming it again brings its rows back
            intake.dropped.append(old.name)
    return successors


def _is_timeless(old: FileRecord, heir: FileRecord, origins: list[Origin]) -> bool:
    constants = (origin.source.constants for origin in origins if origin.place == heir.source_index)
    return any("time" in each for each in constants) and old.first == old.last == heir.first == heir.last


def _reconcile(
    change: Change, origins: list[Origin], stored: dict[int, FileRecord], successors: dict[int, int], intake: Intake
) -> Intake:
    changed = {
        file.id
        for file in change.records("file")
        if (old := stored.get(file.id)) is None or (old.gone, old.rows_stored) != (file.gone, file.rows_stored)
    }
    if not changed:
        return intake
    reconciler = Reconciler(change, changed, {origin.label for origin in origins})
    replaced = reconciler.replace_rows(successors)
    reconciler.group_copies()
    vanished = [file.name for file in change.records("file") if file.gone and file.id in changed]
    return replace(intake, replaced=[*intake.replaced, *replaced], rows_replaced=replaced.total(), vanished=vanished)

"""Bringing a table in step with its sources that are files."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from pipeline.config.project import Project
from pipeline.ingest.listing import could_match, exists, list_source, no_match
from pipeline.ingest.tracking.entries import Entry, Origin
from pipeline.ingest.tracking.ledger import Ledger, Standing
from pipeline.ingest.tracking.overlaps import without_overlaps
from pipeline.ingest.tracking.twins import copies
from pipeline.store.change import Change
from pipeline.store.records import FileRecord
from pipeline.store.status import Intake


def sync_files(
    project: Project,
    change: Change,
    origins: list[Origin],
    backfill: tuple[datetime, datetime] | None,
    progress: Callable[[int, int], None],
) -> Intake:
    """FileNotFoundError if a file moved while it was being read."""
    stored = change.records("file")
    entries, unmatched = _list(project, change, origins, stored)
    at_path = {(record.name, record.reading): record for record in stored if not record.gone}
    afresh = {record.name for record in stored if backfill and record.overlaps(*backfill)}

    def known(entry: Entry) -> FileRecord | None:
        return at_path.get((entry.found.name, entry.origin.reading))

    standing: list[Standing] = []
    changed: list[Entry] = []
    copy_stamps = {(entry.found, entry.origin.place): stamp for entry, stamp in copies(entries, known)}
    for entry in entries:
        record, name = known(entry), entry.found.name
        if stamp := copy_stamps.get((entry.found, entry.origin.place)):
            if not record or record.stamp != stamp:
                record = FileRecord(change.new_file_id(), name, state="copy", stamp=stamp)
            standing.append(Standing(entry, entry.origin.owning(record)))
        elif record and record.stamp == entry.found.stamp and name not in afresh:
            standing.append(Standing(entry, entry.origin.owning(record)))
        else:
            changed.append(entry)

    in_place = {file.record.id for file in standing}
    loose = [change.files.pop(record.id) for record in stored if record.id not in in_place]
    ledger = Ledger(record for record in loose if record.rows_read)
    if changed:
        progress(0, len(changed))
        from pipeline.ingest.tracking.reading import FileReader

        standing += FileReader(project, change, ledger, afresh).read_all(changed, progress)
    change.files.update((file.record.id, file.record) for file in standing)
    return replace(_settle(project, change, origins, ledger, standing), unmatched=unmatched)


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


def _settle(
    project: Project, change: Change, origins: list[Origin], ledger: Ledger, standing: list[Standing]
) -> Intake:
    """Keeps the rows of each file that is gone, and lets those of the others go."""
    labels = {origin.label for origin in origins}
    named = {file.record.name for file in standing}
    intake = Intake()
    for old, fate in ledger.fates(standing, timed=change.table.timed):
        if fate == "replaced":
            intake.replaced.append(old.name)
        elif fate == "moved":
            pass
        elif old.gone:
            change.files[old.id] = old if old.state == fate else replace(old, state=fate)
        elif old.source in labels or old.name in named or not exists(project, old.name):
            change.files[old.id] = replace(old, state=fate)
            intake.vanished.append(old.name)
        else:  # taken out of the project, and naming it again brings its rows back
            intake.dropped.append(old.name)
    return intake

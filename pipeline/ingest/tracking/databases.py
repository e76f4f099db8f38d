"""Bringing a table in step with its database sources: which days to read again, and whose the stored ones are."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import xxhash

from pipeline.config.project import Project
from pipeline.ingest.batch import check_share_set_aside, rejections
from pipeline.ingest.database.source import Span, open_database
from pipeline.ingest.mapping import Mapping
from pipeline.ingest.prefetch import prefetch
from pipeline.ingest.tracking.days import DayReader
from pipeline.ingest.tracking.entries import Origin
from pipeline.store.change import Change
from pipeline.store.engines import database_url, describe
from pipeline.store.records import FileRecord

# The other tables are small, and their rows change long after their time, so by default they are read whole.
REREAD_DAYS = {"requests": 3, "events": 3}


class _Identity(NamedTuple):
    """Digests by which a source's days are known again. Neither depends on the password."""

    database: str
    selection: str


def sync_databases(
    project: Project, change: Change, origins: list[Origin], backfill: tuple[datetime, datetime] | None
) -> list[str]:
    """Returns the sources that have left the project with some of their rows."""
    stored: dict[_Identity, list[FileRecord]] = defaultdict(list)
    for record in change.records("database"):
        stored[_Identity(record.database, record.selection)].append(change.files.pop(record.id))
    identities = [_identity(project, origin) for origin in origins]
    for origin, identity, own in zip(origins, identities, _claim(stored, origins, identities), strict=True):
        for record in _sync(project, change, origin, identity, own, backfill):
            change.files[record.id] = replace(origin.owning(record), **identity._asdict())
    # Naming a source again brings its rows back, but not those that the database has purged.
    change.files.update((old.id, old) for records in stored.values() for old in records if old.gone)
    return sorted({old.source for records in stored.values() for old in records if not old.gone})


def _identity(project: Project, origin: Origin) -> _Identity:
    source = origin.source
    url = database_url(source.database or "", project.folder)
    place = source.database if url.get_backend_name() == "sqlite" else describe(url)
    selection = repr(
        (source.table, source.query, source.constants, source.timezone, project.timezone, *filter(None, [source.where]))
    )
    return _Identity(*(xxhash.xxh3_64_hexdigest(text.encode()) for text in (place or "", selection)))


def _claim(
    stored: dict[_Identity, list[FileRecord]], origins: list[Origin], identities: list[_Identity]
) -> list[list[FileRecord]]:
    """Takes each source's days out of `stored`. They stay its own when its host, its query or its place changes."""
    likenesses: list[Callable[[_Identity, int], bool]] = [
        lambda old, n: old == identities[n],
        lambda old, n: old.selection == identities[n].selection,
        lambda old, n: old.database == identities[n].database,
        lambda old, n: stored[old][0].source_index == origins[n].place,
    ]
    claimed: list[list[FileRecord]] = [[] for _ in origins]
    for is_like in likenesses:
        for n in range(len(origins)):
            if not claimed[n] and (found := next((old for old in stored if is_like(old, n)), None)):
                claimed[n] = stored.pop(found)
    return claimed


def _sync(
    project: Project,
    change: Change,
    origin: Origin,
    identity: _Identity,
    stored: list[FileRecord],
    backfill: tuple[datetime, datetime] | None,
) -> list[FileRecord]:
    is_as_before = all((old.database, old.selection, old.reader) == (*identity, origin.reader) for old in stored)
    days = DayReader(change, origin.label, project.zone)
    with open_database(project, Mapping(change.table, origin.source)) as database:
        spans: list[Span | None] = [None]
        if is_as_before and database.can_seek:
            spans = _spans(project, change, origin, stored, backfill)
        for span in spans:
            with closing(prefetch(database.read(span), wait=True)) as batches:
                for fetched in batches:
                    days.take(fetched, span)
        is_edited = any(old.selection != identity.selection for old in stored)
        records = days.replacing(stored, database.earliest, spans, is_edited=is_edited)
    examples = rejections(example for record in records for example in record.set_aside)
    read, set_aside = sum(each.rows_read for each in records), sum(each.rows_set_aside for each in records)
    check_share_set_aside(origin.label, read, set_aside, examples)
    return records


def _spans(
    project: Project,
    change: Change,
    origin: Origin,
    stored: list[FileRecord],
    backfill: tuple[datetime, datetime] | None,
) -> list[Span | None]:
    """The window trails the newest stored row, not the clock, so that no pause between runs leaves a gap."""
    days = origin.source.reread_days
    days = REREAD_DAYS.get(change.table.name) if days is None else days
    newest = max((old.newest for old in stored if old.newest), default=None)
    if days is None or newest is None:
        return [None]
    start = project.instant(min(newest, datetime.now(UTC)).astimezone(project.zone).date() - timedelta(days=days))
    if backfill and backfill[1] < start:
        return [backfill, (start, None)]
    return [(min(start, backfill[0]) if backfill else start, None)]

"""A file that several sources of one table name."""

from collections import defaultdict

from pipeline.config.project import Project
from pipeline.config.sources import Source
from pipeline.config.spelling import snake_case
from pipeline.ingest.listing.found import WILDCARD
from pipeline.ingest.tracking.entries import Entry
from pipeline.tables import Table


def without_overlaps(project: Project, table: Table, entries: list[Entry]) -> list[Entry]:
    """Where two paths overlap, the more exact one reads the file, so that its settings do not double the rows.

    Sources that have the very same path, or that make different rows of the file, each read it.
    """
    by_file: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_file[entry.found.location].append(entry)

    def exactness(entry: Entry) -> tuple[int, int]:
        return len(project.locate(WILDCARD.split(entry.origin.label)[0])), entry.origin.place

    kept: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        if len(rivals := by_file[entry.found.location]) > 1:
            rows = _rows_made(table, entry.origin.source)
            rivals = [rival for rival in rivals if _rows_made(table, rival.origin.source) == rows]
            if max(rivals, key=exactness).origin.label != entry.origin.label:
                continue
        kept[entry.found.location, entry.origin.reader] = entry
    return list(kept.values())


def _rows_made(table: Table, source: Source) -> object:
    """The settings that say what a row is, as opposed to how it is spelled or what else it carries."""
    required = (
        {snake_case(ours): given for ours, given in option.items() if snake_case(ours) in (*table.required, "variant")}
        for option in (source.columns, source.constants)
    )
    return source.sheet, source.unpivot, source.where, source.rows_at, *required

"""Reading new files in other processes: those of the project's Dask cluster, or, if there is much to read, our own."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import accumulate
from typing import TYPE_CHECKING

from pipeline.config.project import Project
from pipeline.errors import UserError
from pipeline.ingest.listing import is_current
from pipeline.ingest.tracking.entries import Entry, unpacked_name
from pipeline.ingest.tracking.reading import FileReader, groups_of
from pipeline.ingest.tracking.recognising import MissingFiles
from pipeline.store.marker import is_marked
from pipeline.store.records import FileRecord, Part
from pipeline.store.staging import Destination, Staging
from pipeline.workers import MOST_WORKERS, cores, uses_processes, workers

if TYPE_CHECKING:  # a worker has no use for the catalog, whose library is slow to load
    from pipeline.store.change import Change

_SECONDS_PER_FILE, _SECONDS_PER_BYTE = 3e-4, 5e-9  # roughly
# Workers need none of the settings that may hold a secret.
_WITHHELD: dict[str, object] = {
    "database": None,
    "notify": None,
    "analyst": None,
    "sources": {},
    "server": Project().server,
}


def read_in_workers(
    project: Project, change: "Change", entries: list[Entry], listed: set[str], progress: Callable[[int, int], None]
) -> list[Entry]:
    """Adds to the change the files that workers can reach, none of which may be stored yet. Returns the others."""
    groups = list(groups_of(entries))
    seconds = sum(_SECONDS_PER_FILE + _SECONDS_PER_BYTE * entry.found.size for entry in entries)
    # Our own processes take a core each, while a reader in this one can spread a large file over all of them.
    if not (len(groups) > 1 if project.cluster else len(groups) >= 2 * cores(MOST_WORKERS) and uses_processes(seconds)):
        return entries
    with ExitStack() as stack:
        try:
            pool = stack.enter_context(workers(project, seconds))
        except UserError:  # logs may rotate away while the cluster is down, and the next step will say that it is
            return entries
        shared, tasks = project.model_copy(update=_WITHHELD), []
        for group in groups:
            ids = [change.new_file_id() for _ in group]
            namesakes = listed.intersection(unpacked_name(entry.found.name) for entry in group)
            tasks.append(pool.submit(_read, shared, change.destination, group, ids, namesakes))
        try:
            for done, task in zip(accumulate(map(len, groups)), tasks, strict=True):
                task.result()
                progress(done, len(entries))
        finally:
            # Also after a bad file, since the change deletes only the parts that it knows of.
            for task in [task for task in tasks if not task.cancel()]:
                if not task.exception() and (read := task.result()):
                    change.adopt(*read)
    return [entry for group, task in zip(groups, tasks, strict=True) if not task.result() for entry in group]


def _read(
    project: Project, destination: Destination, entries: list[Entry], ids: list[int], listed: set[str]
) -> tuple[list[FileRecord], list[Part]] | None:
    """None if this machine does not see the store, or the files as they were listed."""
    with suppress(FileNotFoundError):
        if is_marked(destination.blobs, destination.store_id) and all(is_current(entry.found) for entry in entries):
            with Staging(destination, ids) as staging:
                records = FileReader(project, staging, MissingFiles([]), set(), listed).read_group(entries)
                parts = staging.writer.finish({}, set(ids))
                staging.is_offered = True
                return records, list(parts.values())
    return None

"""Putting an earlier snapshot back on the site, and letting go of it again."""

from datetime import UTC, datetime

from pipeline.config.project import Project
from pipeline.publish.files import carries_clock, health_paths
from pipeline.publish.hold import Hold, read_hold, write_hold
from pipeline.publish.lock import RunLock
from pipeline.publish.snapshots import Archive, Snapshot
from pipeline.publish.target import Target, open_target
from pipeline.store.blobs import Blobs


def roll_back(project: Project, store: Blobs, lock: RunLock, snapshot: Snapshot) -> None:
    archive = Archive(store)
    archive.verify(snapshot)
    # The hold comes first: if we die halfway, the next run finishes the rollback instead of undoing it.
    write_hold(store, Hold(snapshot=snapshot.id, since=datetime.now(UTC).replace(microsecond=0)))
    _show(open_target(project, lock), archive, snapshot, held=snapshot.id)


def end_rollback(project: Project, store: Blobs, lock: RunLock) -> Snapshot | None:
    """Publishes and returns the latest snapshot, or returns None if no rollback held the site."""
    target = open_target(project, lock)
    if not (read_hold(store) or target.manifest.held):
        return None
    archive = Archive(store)
    latest = archive.find("latest")
    archive.verify(latest)
    _show(target, archive, latest, held=None)
    write_hold(store, None)
    return latest


def _show(target: Target, archive: Archive, snapshot: Snapshot, held: str | None) -> None:
    """Health tells of the pipeline now, so it stays, with the styles and scripts that it may load."""
    present = target.paths
    files = {
        path: file for path, file in archive.files(snapshot).items() if not (carries_clock(path) and path in present)
    }
    target.update(files, keep=health_paths(present), held=held)

"""The last step of a run: record a snapshot if anything changed, and bring the site up to date."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pipeline.config.project import Project, in_bucket
from pipeline.publish.diff.sites import SiteVersion, changes_between, version_of
from pipeline.publish.files import SiteFile, SiteFiles, health_paths, is_report, report_folders
from pipeline.publish.history import HISTORY, history_after
from pipeline.publish.hold import held_notice, read_hold
from pipeline.publish.lock import RunLock
from pipeline.publish.provenance import Provenance
from pipeline.publish.snapshots import Archive, DamagedSnapshotError, Snapshot, content_of, id_of
from pipeline.publish.target import Target, Update, open_target
from pipeline.publish.transfer import get_if_present
from pipeline.store.blobs import Blobs
from reports import paths
from reports.models.changes import ChangeHistory, Changes

DrawChanges = Callable[[ChangeHistory], Mapping[str, bytes]]

_LAST_PUBLISHED = "snapshots/published"
_WITHOUT_ROWS = b'\n "as_of": null'
_EMPTY_NOTICE = (
    "This run found nothing to report, so the site keeps its reports and only Health was updated. "
    "Check the sources; to start afresh, delete the site."
)


@dataclass(frozen=True)
class Published:
    address: str  # of the home page
    snapshot: str | None  # the one that the site shows; None if this run left it unknown
    changes: Changes | None  # since a run last published; None if the snapshot is the same
    written: list[str]
    restored: list[str]  # those of them that someone had edited
    removed: list[str]
    withheld: str | None = None  # why only Health was updated


def publish_files(
    project: Project,
    store: Blobs,
    lock: RunLock,
    files: SiteFiles,
    provenance: Provenance,
    draw_changes: DrawChanges,
    *,
    complete: bool = True,
) -> Published:
    """`files` is the whole site but for the Changes page. Unless the run was `complete`, no report is removed."""
    target = open_target(project, lock)
    hold = read_hold(store)
    held = hold.snapshot if hold else target.manifest.held
    health = {path: files[path] for path in health_paths(files)}
    if _would_wipe(target, files, provenance):
        update = target.update(health, keep=target.paths, held=held)
        return _published(project, update, withheld=_EMPTY_NOTICE)

    # Snapshots go on during a rollback, so that a fix can be reviewed before the site is released.
    lock.check()
    archive = Archive(store)
    snapshot, changes = archive.latest(), None
    if snapshot is None or snapshot.content != content_of(files):
        try:
            snapshot, changes = _take_snapshot(project, archive, snapshot, files, provenance, draw_changes)
        except DamagedSnapshotError:
            snapshot, changes = _take_snapshot(project, archive, None, files, provenance, draw_changes)

    if held is None:
        spared = not complete and report_folders(target.paths) - report_folders(files)
        update = target.update(archive.files(snapshot) | dict(files), keep=target.paths if spared else ())
        news = _news(project, store, archive, snapshot, changes)
        published = _published(project, update, snapshot=snapshot.id, changes=news)
    else:
        # A rollback made from another store holds as well, though only that store can mend its pages.
        old = archive.files(archive.load(held)) if held in archive.ids else {}
        update = target.update(old | health, keep=() if old else target.paths, held=held)
        published = _published(project, update, snapshot=held, withheld=held_notice(held))
    lock.check()
    archive.prune(project.snapshots.keep, held)
    return published


def address_of(project: Project, page: str = paths.HOME) -> str:
    site = project.locate(project.publish)
    return f"{site.rstrip('/')}/{page}" if in_bucket(site) else Path(site, page).resolve().as_uri()


def _would_wipe(target: Target, files: SiteFiles, provenance: Provenance) -> bool:
    """Saved dashboards make reports out of no rows at all. Those count for nothing, on either side."""
    # A site of dashboards alone is left with no report when someone deletes the last, which is what they meant.
    only_dashboards = all(folder.startswith("dashboards/") for folder in report_folders(target.paths))
    if (report_folders(files) or only_dashboards) and any(table.rows for table in provenance.inputs.values()):
        return False
    return any(_WITHOUT_ROWS not in target.read(path) for path in target.paths if is_report(path))


def _take_snapshot(
    project: Project,
    archive: Archive,
    previous: Snapshot | None,
    files: SiteFiles,
    provenance: Provenance,
    draw_changes: DrawChanges,
) -> tuple[Snapshot, Changes]:
    content = content_of(files)
    id = id_of(content, archive.ids[-1] if archive.ids else None)
    old = version_of(archive, previous) if previous else None
    changes = changes_between(old, SiteVersion(id, files, provenance), project.zone)
    changes.published_at = created = datetime.now(UTC).replace(microsecond=0)
    history = history_after(changes, old.files if old else {}, files)
    page = {HISTORY: history.to_json(), **draw_changes(history)}
    whole = {path: SiteFile.of(data) for path, data in page.items()} | dict(files)
    snapshot = Snapshot(
        **dict(provenance),
        id=id,
        number=archive.next_number,
        created=created,
        summary=changes.summary,
        content=content,
        files={path: whole[path].digest for path in sorted(whole)},
    )
    archive.add(snapshot, whole, rewrite_all=previous is None)
    return snapshot, changes


def _news(project: Project, store: Blobs, archive: Archive, shown: Snapshot, changes: Changes | None) -> Changes | None:
    """Returns what changed since the last publish. After a failure or a rollback, that spans several snapshots."""
    last = (get_if_present(store, _LAST_PUBLISHED)[0] or b"").decode()
    if last == shown.id:
        return None
    if last in archive.ids and not (changes and changes.old == last):
        with suppress(DamagedSnapshotError):
            changes = changes_between(version_of(archive, archive.load(last)), version_of(archive, shown), project.zone)
    store.put(_LAST_PUBLISHED, shown.id.encode())
    return changes


def _published(
    project: Project,
    update: Update,
    *,
    snapshot: str | None = None,
    changes: Changes | None = None,
    withheld: str | None = None,
) -> Published:
    return Published(address_of(project), snapshot, changes, update.written, update.restored, update.removed, withheld)

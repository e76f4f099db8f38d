"""The published site, in a folder or a bucket, and how it is brought up to date while people read it."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from pydantic import BaseModel, ValidationError

from pipeline.config.project import Project
from pipeline.errors import UserError
from pipeline.publish.files import SiteFile, SiteFiles, carries_clock, digest_of, is_page, is_within, report_folders
from pipeline.publish.lock import RunLock
from pipeline.publish.transfer import for_each, get_if_present, replace
from pipeline.store.blobs import ABSENT, Blobs, open_blobs
from reports import formats
from reports.paths import is_hashed

MANIFEST = ".readout-site.json"
_ETAGS = "snapshots/stamps.json"
GRACE = timedelta(days=1)  # how long a page that is already open can still load its styles, scripts and data

_PLACEHOLDER = SiteFile.of(
    b'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>Being published</title></head>\n'
    b"<body><p>This page is being published. Reload it in a moment.</p></body></html>\n"
)


class Manifest(BaseModel):
    """Which files of the site are ours. It lives in the site, so that it holds for any store that publishes there."""

    files: dict[str, list[str]] = {}  # the digests that we may have left at each path; none for those with the clock
    retired: dict[str, datetime] = {}  # since when no page has used a file
    held: str | None = None  # the snapshot that a rollback holds


class _KnownEtags(BaseModel):
    """What each file held when it last had this ETag, which saves reading it. It lives in the store."""

    files: dict[str, tuple[str, str]] = {}  # etag, digest


@dataclass(frozen=True)
class Update:
    written: list[str]
    restored: list[str]  # those of them that someone had edited
    removed: list[str]


class Target:
    def __init__(self, site: Blobs, store: Blobs, lock: RunLock) -> None:
        self._site, self._store, self._lock = site, store, lock
        site.sweep()
        self._etags = site.etags()
        self._seen = _KnownEtags()
        with suppress(FileNotFoundError, ValidationError):
            self._seen = _KnownEtags.model_validate_json(store.get(_ETAGS))
        self._saved, self._etags[MANIFEST] = get_if_present(site, MANIFEST)
        try:
            self.manifest = Manifest.model_validate_json(self._saved or b"")
        except ValidationError:
            self.manifest = self._recovered_manifest()

    @property
    def paths(self) -> set[str]:
        """These are the files of ours that are there now."""
        return self.manifest.files.keys() & self._etags.keys()

    def read(self, path: str) -> bytes:
        return self._site.get(path)

    def update(self, files: SiteFiles, *, keep: Collection[str] = (), held: str | None = None) -> Update:
        """Writes the files that differ, then removes our others, but for those to `keep`."""
        ours = self.manifest.files
        found = self._digests(files.keys() | ours.keys())
        due = {path for path, file in files.items() if found.get(path) != file.digest}
        _refuse_to_overwrite(sorted((due & found.keys()) - ours.keys()))
        intact = {path for path in ours.keys() & found.keys() if found[path] in ours[path] or carries_clock(path)}
        left_over = intact - files.keys()
        retired, gone = self._retire(left_over.difference(keep), files)
        steps = _in_safe_order({path: files[path] for path in due}, self._etags.keys(), report_folders(files))

        # Claim each file before writing it, so that whatever a kill leaves behind is known to be ours.
        claimed = {path: set(digests) for path, digests in ours.items()}
        for step in steps:
            for path, file in step.items():
                claimed.setdefault(path, set()).add(file.digest)
        self._save(claimed, self.manifest.retired, held)
        for step in steps:
            self._write(step)
        self._delete(path for path in gone if is_page(path))
        self._delete(path for path in gone if not is_page(path))

        now = {path: found[path] for path in left_over - gone} | {path: file.digest for path, file in files.items()}
        self._save({path: {digest} for path, digest in now.items()}, retired, held)
        self._remember(now)
        return Update(sorted(due), sorted((due & found.keys()) - intact), sorted(gone))

    def _retire(self, unused: set[str], files: SiteFiles) -> tuple[dict[str, datetime], set[str]]:
        """Returns the unused files that stay for now, and those that go. A removed report loses all of its own."""
        now = datetime.now(UTC)
        reports_gone = report_folders(self.manifest.files) - report_folders(files)
        since = {
            path: self.manifest.retired.get(path, now)
            for path in sorted(unused)
            if is_hashed(path) and not is_within(path, reports_gone)
        }
        retired = {path: time for path, time in since.items() if now - time < GRACE}
        return retired, unused - retired.keys()

    def _digests(self, paths: Iterable[str]) -> dict[str, str]:
        """Returns the digest of each of these files that exists."""
        present = self._etags.keys() & paths
        known = {
            path: digest
            for path, (etag, digest) in self._seen.files.items()
            if path in present and etag == self._etags[path]
        }
        return known | for_each(lambda path: digest_of(self._site.get(path)), present - known.keys())

    def _recovered_manifest(self) -> Manifest:
        """With no manifest, the files that are ours are those that still hold what this store wrote."""
        found = self._digests(self._seen.files)
        files = {path: [digest] for path, digest in found.items() if digest == self._seen.files[path][1]}
        return Manifest(files=files | {path: [] for path in self._etags if files and carries_clock(path)})

    def _write(self, files: SiteFiles) -> None:
        for_each(lambda path: self._put(path, files[path].read()), files)

    def _put(self, path: str, data: bytes) -> None:
        self._lock.check()
        self._etags[path] = replace(self._site, path, data, self._etags.get(path, ABSENT))

    def _delete(self, paths: Iterable[str]) -> None:
        if doomed := sorted(paths):
            self._lock.check()
            self._site.delete(doomed)

    def _save(self, files: dict[str, set[str]], retired: dict[str, datetime], held: str | None) -> None:
        digests = {path: [] if carries_clock(path) else sorted(files[path]) for path in sorted(files)}
        self.manifest = Manifest(files=digests, retired=retired, held=held)
        data = self.manifest.model_dump_json().encode()
        if data != self._saved:
            self._put(MANIFEST, data)
            self._site.persist(MANIFEST)
            self._saved = data

    def _remember(self, digests: dict[str, str]) -> None:
        seen = {path: (self._etags[path], digest) for path, digest in digests.items() if not carries_clock(path)}
        if seen != self._seen.files:
            self._seen = _KnownEtags(files=seen)
            self._store.put(_ETAGS, self._seen.model_dump_json().encode())


def open_target(project: Project, lock: RunLock) -> Target:
    return Target(open_blobs(project.locate(project.publish)), open_blobs(project.locate(project.store)), lock)


def _in_safe_order(due: SiteFiles, present: Collection[str], reports: set[str]) -> list[SiteFiles]:
    """Groups the files into batches, such that nothing is linked to before it exists."""
    new = {path for path in due if path not in present}
    pages = set(filter(is_page, due))
    new_reports = {path for path in new & pages if is_within(path, reports)}
    # Home and the reports link to each other, so on a new site one side has to stand in as a page without links.
    placeholders = (new & pages) - new_reports
    # The status goes last: it must not vouch for a run that died before its pages were out.
    status = {path for path in due if carries_clock(path)} - new
    data, *rest = (
        {path: due[path] for path in step}
        for step in (due.keys() - pages - status, new_reports, placeholders, pages - new - status, status)
    )
    return [data | dict.fromkeys(placeholders, _PLACEHOLDER), *rest]


def _refuse_to_overwrite(foreign: list[str]) -> None:
    if foreign:
        raise UserError(
            f"Nothing was published: the site's place already holds {formats.some(foreign, 3)}, which Readout "
            "did not write. Move those files away, or point `publish` at a folder or prefix of its own."
        )

"""Source files on this machine."""

# A Path for each file would cost more than its stat does.
# ruff: noqa: PTH110, PTH111, PTH114, PTH116, PTH118, PTH207

import glob
import os
import stat
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pipeline.config.project import Project
from pipeline.config.sources import Source
from pipeline.errors import UserError
from pipeline.ingest.listing.found import CLUTTER, Found, is_clutter, is_data

_SECOND = 1_000_000_000


def list_files(project: Project, source: Source, pattern: str) -> list[Found]:
    by_inode: dict[tuple[int, int], set[Found]] = defaultdict(set)
    waiting = dict(matching_paths(project, pattern))
    while waiting:
        name, location = waiting.popitem()
        try:
            status = os.stat(location)
        except FileNotFoundError:  # rotated just now, or a broken link
            continue
        except OSError as error:
            raise UserError(f"Cannot read {name}: {error.strerror}.") from None
        if stat.S_ISDIR(status.st_mode):
            waiting.update(_files_under(source, name, location))
        elif stat.S_ISREG(status.st_mode):
            by_inode[status.st_dev, status.st_ino].add(_found(name, location, status))
    return [file for files in by_inode.values() for file in _without_links(files)]


def matching_paths(project: Project, pattern: str) -> Iterator[tuple[str, str]]:
    """The name and the location of each file or folder that a path or pattern matches."""
    folder = os.path.join(project.folder, "")
    pattern = os.path.expanduser(pattern)
    is_literal = os.path.exists(os.path.join(folder, pattern))
    for match in [pattern] if is_literal else glob.glob(pattern, root_dir=folder, recursive=True):
        match = match.replace(os.sep, "/")
        if is_clutter(match, pattern):
            continue
        location = os.path.normpath(os.path.join(folder, match))
        yield location.removeprefix(folder).replace(os.sep, "/") if location.startswith(folder) else match, location


def exists(location: str) -> bool:
    return os.path.exists(location)


@contextmanager
def fetched(files: Sequence[Found]) -> Iterator[list[Path]]:
    """An edit within one tick of the file system's clock may keep the ETag, so a file is read only after that tick."""
    time.sleep(max(max(file.steady_at for file in files) - time.time_ns(), 0) / _SECOND)
    yield [Path(file.location) for file in files]


def is_as_listed(file: Found) -> bool:
    try:
        return _etag(os.stat(file.location)) == file.etag
    except FileNotFoundError:
        return False


def _files_under(source: Source, name: str, location: str) -> Iterator[tuple[str, str]]:
    def refuse(error: OSError) -> None:
        raise UserError(f"Cannot list a folder under {name}: {error.strerror}.")

    for folder, folders, files in os.walk(location, onerror=refuse):
        folders[:] = [each for each in folders if not CLUTTER.search(each)]
        shown = Path(name, os.path.relpath(folder, location)).as_posix()
        prefix = "" if shown == "." else f"{shown}/"
        yield from ((prefix + file, os.path.join(folder, file)) for file in files if is_data(source, file))


def _found(name: str, location: str, status: os.stat_result) -> Found:
    changed = max(status.st_ctime_ns, status.st_mtime_ns)
    tick = 2 * _SECOND if status.st_ctime_ns % _SECOND == 0 else _SECOND // 60
    printable = os.fsencode(name).decode(errors="backslashreplace")
    return Found(printable, location, status.st_size, _etag(status), min(changed, time.time_ns()) + tick)


def _etag(status: os.stat_result) -> str:
    """Tools can set the modification time back, but not the change time."""
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def _without_links(same: set[Found]) -> list[Found]:
    """A link, such as `current.log`, to a file that is listed anyway is no second file."""
    if len(same) == 1:
        return list(same)
    return [file for file in same if not os.path.islink(file.location)] or [min(same)]

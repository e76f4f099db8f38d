"""Which files a source names, on disk or in S3."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from pipeline.config.project import Project, in_bucket
from pipeline.config.sources import Source
from pipeline.errors import UserError
from pipeline.ingest.listing import disk
from pipeline.ingest.listing.disk import is_as_listed, matching_paths
from pipeline.ingest.listing.found import WILDCARD, Found

__all__ = ["Found", "could_match", "exists", "fetched", "is_current", "list_source", "matching_paths", "no_match"]

_SETTINGS = ("readout.yaml", "readout.schema.json")


class _Backend(Protocol):
    """What the modules `disk` and `bucket` both offer."""

    def list_files(self, project: Project, source: Source, pattern: str) -> list[Found]: ...

    def fetched(self, files: Sequence[Found]) -> AbstractContextManager[list[Path]]: ...

    def exists(self, location: str) -> bool: ...


def _backend(place: str) -> _Backend:
    """boto3 is slow to import, so only a bucket loads it."""
    return cast(_Backend, import_module(f"{__name__}.bucket") if in_bucket(place) else disk)


def list_source(project: Project, source: Source) -> list[Found]:
    """In name order. A folder stands for the files of a known format under it."""
    assert source.path is not None
    found = _backend(source.path).list_files(project, source, source.path)
    # A wide pattern must not feed the pipeline its own output or settings.
    places = (project.locate(place).rstrip("/") + "/" for place in (project.store, project.publish))
    ours = tuple(place for place in places if not project.locate(source.path).startswith(place))
    return sorted(file for file in found if not file.location.startswith(ours) and file.name not in _SETTINGS)


def fetched(files: Sequence[Found]) -> AbstractContextManager[list[Path]]:
    """A local path for each of some files, which are all on disk or all in S3."""
    return _backend(files[0].location).fetched(files)


def is_current(file: Found) -> bool:
    """Whether what `fetched` gave is still what was listed. A download cannot change."""
    return file.remote or is_as_listed(file)


def exists(project: Project, name: str) -> bool:
    return _backend(name).exists(project.locate(name))


def no_match(table: str, source: Source) -> UserError:
    return UserError(
        f"No file matches {source.label}, a source of {table}. "
        "Correct the path, which is relative to the project file, or remove the source."
    )


def could_match(project: Project, source: Source) -> bool:
    """Whether a source that names no file is a pattern in a folder that exists, and so may just be early."""
    fixed, *wild = WILDCARD.split(source.path or "")
    return bool(wild) and (in_bucket(fixed) or Path(project.locate(fixed.rpartition("/")[0])).is_dir())

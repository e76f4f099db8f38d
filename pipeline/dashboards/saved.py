"""Where dashboards are saved: YAML files, the `dashboards` table, or both. Importing this does not import Polars."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

import xxhash

from pipeline.config.project import Project
from pipeline.config.yaml_text import parse_yaml
from pipeline.dashboards.table import DashboardTable, RowVersion
from pipeline.errors import UserError
from pipeline.store.store import Store

DEFAULT_GROUP = "default"
LARGEST_FILE = 2**21
DUPLICATE_NAME = "-taken"  # ends the version of a dashboard whose name another has, as its page differs too


@dataclass(frozen=True)
class StoredDashboard:
    """A dashboard as it was found, valid or not."""

    group: str
    id: str
    version: str  # changes with what is stored
    content: dict[str, Any]
    error: str | None = None  # why it cannot be read, or cannot be used
    files: tuple[Path, ...] = ()  # its own first, then GlossoGen's that it was made from
    path: str = ""  # of its file, as users know it
    row: RowVersion | None = None  # where it is in the table
    text: str = ""  # of its file, unless that is too large

    @property
    def name(self) -> str:
        name = self.content.get("name")
        return str(name).strip() if isinstance(name, str | int | float) and str(name).strip() else self.id


def name_key(name: str) -> str:
    """Names that differ only in case or spacing are the same name."""
    return " ".join(name.casefold().split())


def is_group(name: str) -> bool:
    """Whether this can be the name of a folder directly inside the dashboards folder, on any system."""
    is_plain = name.isprintable() and not set(name) & set('/\\:*?"<>|') and name == name.strip(". ")
    return is_plain and 0 < len(name.encode()) <= 100


@dataclass(frozen=True)
class DashboardRepository:
    folder: Path
    table: DashboardTable | None = None
    beside_runs: bool = False  # a GlossoGen folder's `_dashboards`, where the default group has a folder too

    @classmethod
    def of_project(cls, project: Project, store: Store | None) -> "DashboardRepository":
        return cls(project.folder / "dashboards", DashboardTable(store.catalog) if project.database and store else None)

    @classmethod
    def of_runs(cls, root: Path) -> "DashboardRepository":
        return cls(root / "_dashboards", beside_runs=True)

    def groups(self) -> list[str]:
        folders = {path.name for path in _listing(self.folder) if path.is_dir()}
        return sorted({DEFAULT_GROUP, *folders, *(self.table.groups() if self.table else ())})

    def folder_of(self, group: str) -> Path:
        """Where a new file of this group goes."""
        return self.folder if group == DEFAULT_GROUP and not self.beside_runs else self.folder / group

    def all(self) -> list[StoredDashboard]:
        return [saved for group in self.groups() for saved in self.of_group(group)]

    def of_group(self, group: str) -> list[StoredDashboard]:
        """Files first. One that repeats an earlier name is an error, and one that repeats an id gets a number."""
        found: dict[str, StoredDashboard] = {}
        names: set[str] = set()
        for saved in (*self._files(group), *self._rows(group)):
            if not saved.error and name_key(saved.name) in names:
                taken = f"Another dashboard of the group {group!r} is named {saved.name!r}. Rename one of them."
                saved = replace(saved, error=taken, version=saved.version + DUPLICATE_NAME)
            names.add(name_key(saved.name))
            id_ = free_id(saved.id, found)
            found[id_] = replace(saved, id=id_)
        return list(found.values())

    def _files(self, group: str) -> Iterator[StoredDashboard]:
        paths = [
            path for folder in dict.fromkeys((self.folder_of(group), self.folder / group)) for path in _listing(folder)
        ]
        theirs = {path.stem: path for path in paths if path.suffix == ".json" and self.beside_runs}
        for path in paths:
            if path.suffix.lower() in (".yaml", ".yml") and not path.is_dir():
                yield from self._read(group, path, *([theirs.pop(path.stem)] if path.stem in theirs else []))
        for path in theirs.values():
            yield from self._read(group, path)

    def _read(self, group: str, *files: Path) -> Iterator[StoredDashboard]:
        shown = files[0].relative_to(self.folder.parent).as_posix()
        try:
            with files[0].open("rb") as file:
                data = file.read(LARGEST_FILE + 1)
        except FileNotFoundError:
            return
        except OSError as error:
            yield StoredDashboard(
                group, files[0].stem, "unreadable", {}, f"Cannot read {shown}: {error.strerror}.", files, shown
            )
            return
        text = data.decode(json.detect_encoding(data), errors="replace") if len(data) <= LARGEST_FILE else ""
        yield StoredDashboard(group, files[0].stem, _digest(data), *_parsed(data, shown), files, shown, text=text)

    def _rows(self, group: str) -> Iterator[StoredDashboard]:
        for id_, version, body in self.table.rows(group) if self.table else ():
            yield StoredDashboard(group, id_, version, json.loads(body), row=RowVersion(group, id_, version))


def saved_dashboards(project: Project, store: Store | None) -> list[StoredDashboard]:
    """Without a store, only those in files."""
    return DashboardRepository.of_project(project, store).all()


def free_id(wanted: str, taken: Collection[str]) -> str:
    numbered = (f"{wanted}-{number}" for number in range(2, len(taken) + 3))
    return wanted if wanted not in taken else next(id_ for id_ in numbered if id_ not in taken)


def _listing(folder: Path) -> list[Path]:
    """Without hidden files, which editors and operating systems leave behind."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith(".") and path.name.isprintable())
    except (FileNotFoundError, NotADirectoryError):
        return []


@lru_cache(maxsize=1024)
def _parsed(data: bytes, name: str) -> tuple[dict[str, Any], str | None]:
    if len(data) > LARGEST_FILE:
        return {}, f"{name} is larger than {LARGEST_FILE >> 20} MB, which is the limit for a dashboard."
    try:
        if name.endswith(".json"):  # Every run looks for dashboards, and only this kind needs the grammar of queries.
            content = import_module("pipeline.dashboards.from_glossogen").from_glossogen(data, name)
        else:
            content = parse_yaml(data, name).value
    except UserError as mistake:
        return {}, str(mistake)
    if not isinstance(content, dict):
        return {}, f"{name} must hold a dashboard, starting with a line such as `name: Noise sweep`."
    return content, None


def _digest(data: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(data)

"""Creating, replacing and deleting saved dashboards, so that no editor loses a save without being told."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from threading import Lock
from typing import Any

import yaml
from filelock import FileLock

from pipeline.dashboards.definition import Dashboard
from pipeline.dashboards.refusals import Refusal
from pipeline.dashboards.saved import LARGEST_FILE, DashboardRepository, StoredDashboard, free_id, name_key
from pipeline.store.blobs import Folder
from reports.paths import readable

ANY_VERSION = "*"

_TRIES = 20  # another server may take an id between our look and our write
_thread_lock = Lock()


class NoSuchDashboard(Refusal):
    pass


class EditConflict(Refusal):
    """The name is taken, or someone else has saved since this editor read."""


def find(repository: DashboardRepository, group: str, id_: str) -> StoredDashboard:
    """An id is only ever looked up among those that exist, and never made into a path."""
    for saved in repository.of_group(group):
        if saved.id == id_:
            return saved
    raise NoSuchDashboard(f"The group {group!r} has no dashboard {id_!r}. It may have been deleted.", "id")


def create(repository: DashboardRepository, group: str, dashboard: Dashboard) -> StoredDashboard:
    body = _body(dashboard)
    with _write_lock(repository, group, in_files=not repository.table):
        for _ in range(_TRIES):
            others = repository.of_group(group)
            _check_name(dashboard.name, others)
            # Some file systems ignore case.
            id_ = free_id(readable(dashboard.name), {saved.id.lower() for saved in others})
            if not repository.table:
                _write(repository.folder_of(group) / f"{id_}.yaml", body)
            elif not repository.table.insert(group, id_, name_key(dashboard.name), body):
                continue
            return _as_saved(repository, group, id_, body)
    raise EditConflict("Too many dashboards are being saved at once. Save again.", "name")


def update(
    repository: DashboardRepository, group: str, id_: str, dashboard: Dashboard, version: str
) -> StoredDashboard:
    """A dashboard stays where it is. One of GlossoGen's is left as it was, and ours beside it takes its place."""
    body = _body(dashboard)
    with _write_lock(repository, group, in_files=bool(find(repository, group, id_).files)):
        saved = _unchanged(repository, group, id_, version)
        _check_name(dashboard.name, [other for other in repository.of_group(group) if other.id != id_])
        if saved.files:
            path = saved.files[0]
            _write(path.with_suffix(".yaml") if path.suffix == ".json" else path, body)
        elif not (
            repository.table and saved.row and repository.table.update(saved.row, name_key(dashboard.name), body)
        ):
            raise _changed(saved)
        return _as_saved(repository, group, id_, body)


def delete(repository: DashboardRepository, group: str, id_: str, version: str) -> None:
    with _write_lock(repository, group, in_files=bool(find(repository, group, id_).files)):
        saved = _unchanged(repository, group, id_, version)
        if repository.table and saved.row and not repository.table.delete(saved.row):
            raise _changed(saved)
        for path in reversed(saved.files):
            path.unlink(missing_ok=True)


@contextmanager
def _write_lock(repository: DashboardRepository, group: str, in_files: bool) -> Iterator[None]:
    """Other servers on the same folder wait too. In a database, each write checks for itself."""
    try:
        with _thread_lock, FileLock(repository.folder_of(group) / ".readout-lock") if in_files else nullcontext():
            yield
    except OSError as error:
        raise Refusal(f"The dashboards of the group {group!r} cannot be written: {error.strerror}.") from None


def _unchanged(repository: DashboardRepository, group: str, id_: str, version: str) -> StoredDashboard:
    saved = find(repository, group, id_)
    if version not in (saved.version, ANY_VERSION):
        raise _changed(saved)
    return saved


def _as_saved(repository: DashboardRepository, group: str, id_: str, body: dict[str, Any]) -> StoredDashboard:
    saved = find(repository, group, id_)
    # Handing back a later editor's version would let this one overwrite it unseen.
    if saved.row and saved.content != body:
        raise _changed(saved)
    return saved


def _changed(saved: StoredDashboard) -> EditConflict:
    return EditConflict(f"Someone else has changed {saved.name!r} since you opened it.", "version")


def _check_name(name: str, others: list[StoredDashboard]) -> None:
    if any(name_key(other.name) == name_key(name) for other in others):
        raise EditConflict(f"This group already has a dashboard named {name!r}. Choose another name.", "name")


def _body(dashboard: Dashboard) -> dict[str, Any]:
    """Without defaults, and each chart with its title and kind first, as a person would write it."""
    body = dashboard.model_dump(include=set(Dashboard.model_fields), exclude_defaults=True)
    charts = zip(dashboard.charts, body.get("charts", []), strict=True)
    return body | {"charts": [{"title": chart.title, "kind": chart.kind} | rest for chart, rest in charts]}


class _Dumper(yaml.SafeDumper):
    """Lists of text go on one line."""

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        return self.represent_sequence("tag:yaml.org,2002:seq", data, all(isinstance(item, str) for item in data))

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Our reader takes these words in any case, which PyYAML would not foresee.
        is_plain = data.isprintable() and data.lower() not in ("true", "false", "null")
        return self.represent_scalar("tag:yaml.org,2002:str", data, style=None if is_plain else '"')


_Dumper.add_representer(list, _Dumper.represent_list)
_Dumper.add_representer(str, _Dumper.represent_str)


def _write(path: Path, body: dict[str, Any]) -> None:
    text = yaml.dump(body, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120).encode()
    if len(text) > LARGEST_FILE:
        raise Refusal(f"The dashboard is larger than {LARGEST_FILE >> 20} MB. Split it in two.")
    folder = Folder(str(path.parent))
    folder.put(path.name, text)
    folder.persist(path.name)

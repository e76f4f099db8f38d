"""Creating, replacing and deleting saved dashboards, so that no editor loses a save without being told."""

import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from threading import Lock
from typing import Any

from filelock import FileLock

from pipeline.config.validation import validate
from pipeline.config.yaml_text import parse_yaml
from pipeline.dashboards.definition import Dashboard
from pipeline.dashboards.refusals import Refusal
from pipeline.dashboards.saved import LARGEST_FILE, DashboardRepository, StoredDashboard, free_id, name_key
from pipeline.dashboards.yaml_writer import to_yaml
from pipeline.errors import UserError
from pipeline.store.blobs import Folder
from reports.paths import readable, slug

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


def create(
    repository: DashboardRepository, group: str, dashboard: Dashboard, is_free: Callable[[str], bool]
) -> StoredDashboard:
    """`is_free` says whether an id that no dashboard has may be given to this one."""
    body = _body(dashboard)
    with _write_lock(repository, group, in_files=not repository.table):
        for _ in range(_TRIES):
            others = repository.of_group(group)
            _check_name(dashboard.name, others)
            taken = {saved.id.lower() for saved in others}  # Some file systems ignore case.
            while not is_free(id_ := free_id(_new_id(dashboard.name), taken)):
                taken.add(id_)
            if not repository.table:
                _write(repository.folder_of(group) / f"{id_}.yaml", _text(dashboard))
            elif not repository.table.insert(group, id_, name_key(dashboard.name), body):
                continue
            return _as_saved(repository, group, id_, body)
    raise EditConflict("Too many dashboards are being saved at once. Save again.", "name")


def update(
    repository: DashboardRepository, group: str, id_: str, dashboard: Dashboard, version: str, text: str | None = None
) -> StoredDashboard:
    """A dashboard stays where it is. One of GlossoGen's is left as it was, and ours beside it takes its place.

    `text` is the dashboard as its editor typed it, which a file then holds unchanged.
    """
    body = _body(dashboard)
    with _write_lock(repository, group, in_files=bool(find(repository, group, id_).files)):
        saved = _unchanged(repository, group, id_, version)
        _check_name(dashboard.name, [other for other in repository.of_group(group) if other.id != id_])
        if saved.files:
            path = saved.files[0]
            is_ours = path.suffix != ".json"
            text = text or _text(dashboard, saved.text if is_ours else "")
            _write(path if is_ours else path.with_suffix(".yaml"), text)
        elif not (
            repository.table and saved.row and repository.table.update(saved.row, name_key(dashboard.name), body)
        ):
            raise _changed(saved)
        return _as_saved(repository, group, id_, body)


def text_of(saved: StoredDashboard) -> str:
    """The dashboard as YAML: its own file, or what such a file would hold."""
    if saved.files and not (saved.files[0].suffix == ".json" and saved.content):
        if saved.error and not saved.text:
            raise Refusal(saved.error)
        return saved.text
    return to_yaml(saved.content, saved.content)


def parse_text(text: str) -> Dashboard:
    """Refuses text that is no valid dashboard, with the line of each mistake."""
    try:
        return validate(Dashboard, parse_yaml(text, "The text"))
    except UserError as mistake:
        raise Refusal(str(mistake).replace("The text, line", "Line"), "text") from None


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


def _new_id(name: str) -> str:
    """The name in plain letters. If some of it has none, a digest keeps it from sharing them with other names."""
    is_latin = all(each.isascii() or unicodedata.combining(each) for each in unicodedata.normalize("NFKD", name))
    return readable(name) if is_latin else slug(name_key(name)).replace(".", "-")


def _body(dashboard: Dashboard, *, with_defaults: bool = False) -> dict[str, Any]:
    """The dashboard as a person would write it, with each chart's title and kind first."""
    body = dashboard.model_dump(include=set(Dashboard.model_fields), exclude_defaults=not with_defaults)
    for place, chart in enumerate(body.get("charts", [])):
        body["charts"][place] = {key: chart[key] for key in ("title", "kind") if key in chart} | chart
    return body


def _text(dashboard: Dashboard, old_text: str = "") -> str:
    return to_yaml(_body(dashboard), _body(dashboard, with_defaults=True), old_text)


def _write(path: Path, text: str) -> None:
    data = text.encode()
    if len(data) > LARGEST_FILE:
        raise Refusal(f"The dashboard is larger than {LARGEST_FILE >> 20} MB. Split it in two.")
    folder = Folder(str(path.parent))
    folder.put(path.name, data)
    folder.persist(path.name)

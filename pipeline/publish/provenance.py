"""What a site was made from. Snapshots record it, and it is never published."""

import json
import os
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pipeline.config.project import Project
from pipeline.publish.files import digest_of
from pipeline.store.records import Contents
from pipeline.version import VERSION
from reports.models.changes import Cause
from reports.models.health import Alert

# Only what shapes a report is recorded. Settings of how it runs hold the passwords and the webhook.
_RECORDED = {
    "title",
    "timezone",
    "sources",
    "prices",
    "board",
    "experiments",
    "analyst",
    "features",
    "keyed_files",
    "evaluations",
    "metrics",
    "retention",
}
# Any other option of a source is masked, as it could quote rows, ids or credentials.
_PLAIN_SOURCE_OPTIONS = {"path", "format", "sheet", "table", "columns", "unpivot", "scale", "timezone", "date_order"}
_FILES_NAMED = 50
_CODE = (".py", ".html", ".css", ".js")


class Input(BaseModel):
    """One table of the store."""

    fingerprint: str
    rows: int
    newest: datetime | None = None
    files: int = 0
    last_files: dict[str, str] = {}  # the digests of the last few by name


class Provenance(BaseModel):
    inputs: dict[str, Input]
    configuration: dict[str, Any]
    version: str
    code: str  # tells two builds of one version apart
    alerts: list[Alert] = []
    as_of: datetime | None = None  # the newest row in any report, so that a diff need not read those that are the same


def input_of(table: Contents) -> Input:
    """Unlike the store's fingerprint, this one ignores how the files were read: that is configuration or version."""
    files = [file for file in map(table.files.__getitem__, table.file_order()) if file.rows_stored]
    return Input(
        fingerprint=digest_of(" ".join(file.digest for file in files).encode()),
        rows=sum(file.rows_stored for file in files),
        newest=max((file.last for file in files if file.last), default=None),
        files=len(files),
        last_files={file.name: file.digest for file in files[-_FILES_NAMED:] if file.kind == "file"},
    )


def provenance_of(project: Project, inputs: Mapping[str, Input], dashboards: str = "") -> Provenance:
    """`dashboards` is a fingerprint of the saved dashboards, which are configuration too."""
    settings = project.model_dump(mode="json", include=_RECORDED, exclude_defaults=True, by_alias=True)
    for sources in settings.get("sources", {}).values():
        for source in sources:
            source.pop("database", None)  # not even as a digest, against which a password could be guessed
            source.update({option: _masked(source[option]) for option in source.keys() - _PLAIN_SOURCE_OPTIONS})
    for feature in settings.get("features", {}).values():
        if "exclude_users" in feature:
            feature["exclude_users"] = _masked(feature["exclude_users"])
    if "analyst" in settings:
        settings["analyst"] = True  # its command may hold a key
    return Provenance(
        inputs=dict(inputs),
        configuration=settings | {"dashboards": dashboards},
        version=VERSION,
        code=_code_digest(),
    )


def causes_between(old: Provenance, new: Provenance) -> dict[Cause, list[str]]:
    """Returns what differs, by cause: the tables, the settings, or the two versions."""
    tables = [
        _table_change(table, old.inputs.get(table), new.inputs.get(table))
        for table in sorted(old.inputs.keys() | new.inputs.keys())
    ]
    version = f"{old.version} → {new.version}" if old.version != new.version else f"another build of {new.version}"
    causes: dict[Cause, list[str]] = {
        "data": [change for change in tables if change],
        "configuration": list(_settings_changed(old.configuration, new.configuration)),
        "version": [version] if (old.version, old.code) != (new.version, new.code) else [],
    }
    return {cause: details for cause, details in causes.items() if details}


@cache
def _code_digest() -> str:
    """Tells two builds of one version apart, by the source files and templates that are installed."""
    root = Path(__file__).parents[2]
    found = (each for package in ("pipeline", "reports") for each in os.walk(root / package))
    files = (f"{folder}/{name}" for folder, _, names in found for name in names if name.endswith(_CODE))
    return digest_of(b"".join(Path(path).read_bytes() for path in sorted(files)))


def _masked(value: object) -> str:
    return "digest:" + digest_of(json.dumps(value, sort_keys=True).encode())[:12]


def _table_change(table: str, old: Input | None, new: Input | None) -> str | None:
    before, after = (side.rows if side else 0 for side in (old, new))
    if before != after:
        return f"{table} ({before:,} → {after:,} rows)"
    return f"{table} (rows edited)" if old and new and old.fingerprint != new.fingerprint else None


def _settings_changed(old: Any, new: Any, *names: str) -> Iterator[str]:
    """Yields the dotted name of each setting that differs, down to the level of a metric."""
    if isinstance(old, dict) and isinstance(new, dict) and len(names) < 4:
        for name in sorted(old.keys() | new.keys()):
            yield from _settings_changed(old.get(name), new.get(name), *names, name)
    elif old != new:
        yield ".".join(names)

"""`store.json`: the store's format, its identity, and how far its catalog must have come."""

import json
import re
import secrets
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace

from pipeline.errors import UserError
from pipeline.store.blobs import ABSENT, Blobs, Conflict
from pipeline.store.layout import MARKER, revision_of_part

FORMAT = 3
# What a file manager or Git leaves in a folder that is meant to be empty, and what we write before a store begins.
_HARMLESS = re.compile(
    r"(.*/)?(\.DS_Store|Thumbs\.db|desktop\.ini|\.gitkeep|\.keep|\.gitignore|)"
    r"|\.readout-write\.lock|lock|failed-run|(cache/health|dagster)/.*"
)


@dataclass(frozen=True)
class Marker:
    format: int
    id: str
    # Written after each commit. A catalog that is behind these was lost, swapped or restored from a backup.
    revisions: dict[str, int] = field(default_factory=dict)


def open_marker(blobs: Blobs) -> Marker:
    """Starts a store if the place is empty. A store deletes what it takes for its own, so it shares no place."""
    with suppress(FileNotFoundError):
        return _parse(blobs, blobs.get(MARKER))
    others = [key for key in blobs.list() if not _HARMLESS.fullmatch(key)]
    if not others:
        with suppress(Conflict):
            marker = Marker(FORMAT, secrets.token_hex(16))
            _save(blobs, marker, expect=ABSENT)
            _save(blobs, marker, expect=ABSENT)  # only a server that ignores conditions lets this through
            blobs.delete([MARKER])
            raise NotImplementedError
    try:
        return _parse(blobs, blobs.get(MARKER))
    except FileNotFoundError:
        if any(map(revision_of_part, others)):
            raise _damaged(blobs, "is missing") from None
        raise UserError(
            f"{blobs.location} holds other files, such as {others[0]}, and a store needs a place of its own. "
            "Set `store` to a new or empty folder or prefix."
        ) from None


def is_marked(blobs: Blobs, store_id: str) -> bool:
    """Whether the place holds this store. FileNotFoundError if it holds none."""
    return _parse(blobs, blobs.get(MARKER)).id == store_id


def note_revision(blobs: Blobs, table: str, revision: int) -> None:
    while True:
        data, etag = blobs.get_with_etag(MARKER)
        marker = _parse(blobs, data)
        if marker.revisions.get(table, 0) >= revision:
            return
        marker.revisions[table] = revision
        with suppress(Conflict):
            _save(blobs, replace(marker, format=FORMAT), expect=etag)
            return


def _save(blobs: Blobs, marker: Marker, expect: str) -> None:
    blobs.put(MARKER, json.dumps(asdict(marker), indent=2, sort_keys=True).encode() + b"\n", expect=expect)


def _parse(blobs: Blobs, data: bytes) -> Marker:
    try:
        fields = json.loads(data)
        if fields["format"] > FORMAT:
            raise UserError(
                f"The store at {blobs.location} was written by a newer Readout (format {fields['format']}; "
                f"this one reads up to {FORMAT}). Upgrade Readout."
            )
        return Marker(**fields)
    except (ValueError, TypeError, KeyError):
        raise _damaged(blobs, "cannot be read") from None


def _damaged(blobs: Blobs, how: str) -> UserError:
    return UserError(
        f"The {MARKER} of the store at {blobs.location} {how}. Restore it from a backup, "
        "or set `store` to an empty place to start again from the sources that still exist."
    )

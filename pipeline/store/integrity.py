"""Finding damaged parts at the start of a run, while their sources can still be read again.

Every read checks its part too. Here only the parts that were touched since they were last found sound are checked,
or all of them if a reader has met damage or the cache is gone.
"""

import json
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from pipeline.store.blobs import Blobs
from pipeline.store.cache import Cache
from pipeline.store.parts import VERIFIED, DamagedPartError, checksum_of, scan_part
from pipeline.store.records import Part

_PARTS_AT_ONCE = 4


def sound_parts(blobs: Blobs, table: str, parts: dict[str, Part]) -> dict[str, Part]:
    """Those that are as they were written. A part of format 2 that can be read gains a checksum."""
    if not parts:
        return {}
    etags, verified = blobs.etags(f"{table}/"), _verified(blobs, table)
    doubted = [part for key, part in parts.items() if not part.checksum or verified.get(key, "?") != etags.get(key)]
    if not doubted:
        return parts
    with ThreadPoolExecutor(_PARTS_AT_ONCE) as pool:
        checked = parts | {
            part.key: sound
            for part, sound in zip(doubted, pool.map(lambda part: _checked(blobs, part), doubted), strict=True)
        }
    sound = {key: part for key, part in checked.items() if part}
    _save(blobs, table, {key: etags[key] for key in sound if key in etags})
    return sound


def note_written(blobs: Blobs, table: str, etags: dict[str, str], written: Collection[str]) -> None:
    """`etags` has the table's parts, of which those just `written` need no check."""
    verified = _verified(blobs, table) | {key: etags[key] for key in written if key in etags}
    _save(blobs, table, {key: etag for key, etag in verified.items() if key in etags})


def _checked(blobs: Blobs, part: Part) -> Part | None:
    with suppress(FileNotFoundError, ValueError, DamagedPartError):  # an empty file cannot be mapped
        checksum = checksum_of(blobs.readable(part.key))
        if not part.checksum:
            scan_part(blobs, part).collect()
            return replace(part, checksum=checksum)
        return part if checksum == part.checksum else None
    return None


def _verified(blobs: Blobs, table: str) -> dict[str, str]:
    try:
        return dict(json.loads(Cache(blobs, VERIFIED).get(table)))
    except FileNotFoundError:
        return {}


def _save(blobs: Blobs, table: str, etags: dict[str, str]) -> None:
    Cache(blobs, VERIFIED).put(table, json.dumps(etags, sort_keys=True).encode())

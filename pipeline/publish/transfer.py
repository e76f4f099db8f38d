"""Moving files to and from a folder or a bucket."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from pipeline.publish.files import headers_for
from pipeline.store.blobs import ABSENT, Blobs, Conflict, Folder

_THREADS = 16

Result = TypeVar("Result")


def for_each(work: Callable[[str], Result], keys: Iterable[str]) -> dict[str, Result]:
    """Works on several keys at a time. The first failure is raised, and what has not started by then never does."""
    ordered = sorted(keys)
    with ThreadPoolExecutor(_THREADS) as pool:
        return dict(zip(ordered, pool.map(work, ordered), strict=True))


def get_if_present(blobs: Blobs, key: str) -> tuple[bytes | None, str]:
    """Returns a file's bytes and ETag."""
    try:
        return blobs.get_with_etag(key)
    except FileNotFoundError:
        return None, ABSENT


def replace(blobs: Blobs, key: str, data: bytes, etag: str) -> str:
    """Writes over the file that had this ETag, and returns the new one. Raises Conflict if another took its place."""
    if isinstance(blobs, Folder):  # whose lock cannot be lost
        return blobs.put(key, data)
    try:
        return blobs.put(key, data, headers=headers_for(key), expect=etag)
    except NotImplementedError:
        return blobs.put(key, data, headers=headers_for(key))
    except Conflict:
        # A write that is retried because its answer was lost conflicts with itself.
        found, etag = get_if_present(blobs, key)
        if found != data:
            raise
        return etag

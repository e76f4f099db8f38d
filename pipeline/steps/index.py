"""A step's last result, kept as one small cache entry that names the others. The next step starts from it."""

from collections.abc import Iterable
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from pipeline.store.cache import Cache

_INDEX = "index"

Index = TypeVar("Index", bound=BaseModel)


class DamagedCacheError(OSError):
    """Damaged entries were found and deleted, so running the steps again makes them anew."""


def read_index(cache: Cache, shape: type[Index]) -> Index:
    """Returns an empty index if there is none, or if another version of Readout wrote one of another shape."""
    try:
        return shape.model_validate_json(cache.get(_INDEX))
    except (FileNotFoundError, ValidationError):
        return shape()


def write_index(cache: Cache, index: BaseModel, entries: Iterable[str] = ()) -> None:
    """Saves the index, and only then deletes the entries that it no longer names."""
    cache.put(_INDEX, index.model_dump_json().encode())
    cache.keep_only({_INDEX, *entries})


def read_entry(cache: Cache, name: str) -> bytes:
    try:
        return cache.get(name)
    except FileNotFoundError:
        cache.delete([other for other in cache.names() if not _is_readable(cache, other)])
        raise DamagedCacheError("An entry in the store's cache was damaged. The next run makes it again") from None


def _is_readable(cache: Cache, name: str) -> bool:
    try:
        cache.get(name)
    except FileNotFoundError:
        return False
    return True

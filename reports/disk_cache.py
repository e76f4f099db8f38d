"""A cache in the user's cache folder, for things that depend only on the installed code.

Making them takes seconds, and imports Altair. Without a folder that can be written, each process makes its own.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import platformdirs
import xxhash


def cached(name: str, make: Callable[[], bytes]) -> bytes:
    """Returns what `make` does. The name must cover all that it depends on, but for the libraries' versions."""
    if (content := load(name)) is None:
        save(name, content := make())
    return content


def load(name: str) -> bytes | None:
    """A file begins with its content's digest, so that one which is half written is never used."""
    with suppress(OSError, RuntimeError):
        stored = _path(name).read_bytes()
        if xxhash.xxh3_64_digest(stored[8:]) == stored[:8]:
            return stored[8:]
    return None


def save(name: str, content: bytes) -> None:
    with suppress(OSError, RuntimeError):
        _path(name).write_bytes(xxhash.xxh3_64_digest(content) + content)


def _path(name: str) -> Path:
    """Raises RuntimeError for a user with no home."""
    folder = platformdirs.user_cache_path("readout", ensure_exists=True)
    return folder / xxhash.xxh3_128_hexdigest(f"{name} {_libraries()}".encode())


@cache
def _libraries() -> str:
    return " ".join(map(version, ("altair", "vl-convert-python", "jinja2")))

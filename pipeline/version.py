"""Our version, as a number for people and as a digest for caches."""

import os
from functools import cache
from pathlib import Path

import xxhash

VERSION = "0.1.0"

_ROOT = Path(__file__).parent.parent


@cache
def code_digest(*folders: str) -> str:
    """Changes with any file under these source folders, so two installs from git never share stale results."""
    digest = xxhash.xxh3_128(VERSION.encode())
    for folder in folders:
        for parent, subfolders, names in os.walk(_ROOT / folder):
            subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
            for name in sorted(names):
                digest.update(Path(parent, name).read_bytes())
    return digest.hexdigest()

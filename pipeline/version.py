"""Readout's version, and the version of each stage whose output is cached."""

import os
from functools import cache
from pathlib import Path

import xxhash

VERSION = "0.1.0"

# A cache outlives an upgrade unless its stage's number changes. Raise the number when a stage gives other output for
# the same input: tests/steps/test_versions.py fails until you do.
STAGE_VERSIONS = {"ingest": 1, "aggregate": 1, "analyse": 1, "render": 1}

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

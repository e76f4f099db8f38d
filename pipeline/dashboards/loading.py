"""What a source of runs gives when it is asked for the runs as they are now."""

from dataclasses import dataclass, field
from typing import Protocol

import xxhash

from pipeline.dashboards.runs import Runs


@dataclass
class LoadedRuns:
    runs: Runs
    revision: str  # changes whenever the runs do
    notes: list[str] = field(default_factory=list)  # on what could not be read
    failures: list[str] = field(default_factory=list)  # why the runs may be out of date


class RunSource(Protocol):
    def load(self) -> LoadedRuns:
        """The runs as they are now: the same `Runs` as last time if nothing has changed."""


def revision_of(state: object) -> str:
    return xxhash.xxh3_64_hexdigest(repr(state).encode())


def set_aside_note(count: int, file: str, line: int | None, reason: str) -> str:
    what = "1 line, score or file was" if count == 1 else f"{count:,} lines, scores or files were"
    where = f"{file}, line {line}" if line else file
    return f"{what} set aside. {'It' if count == 1 else 'The first'} is in {where}: {reason}."

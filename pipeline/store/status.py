"""How a table's sources stand, for the terminal and the Health page."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import islice
from typing import NamedTuple

from pipeline.store.records import Contents, FileRecord
from pipeline.store.repeats import RepeatCounts

EXAMPLES = 20
_ABSOLUTE_PATH = re.compile(
    r"""(?<![^\s"'`(=])(?:sqlite:///)?(?:/|[A-Za-z]:[\\/])(?:[^/\\\n:,"'`]*[^/\\\s:,"'`][/\\])+"""
)


class SetAside(NamedTuple):
    file: str
    line: int
    reason: str


class Place(NamedTuple):
    file: str
    line: int


@dataclass(frozen=True)
class RowAccount:
    """What became of the rows that were read. `read` is the sum of the others."""

    read: int = 0
    stored: int = 0  # in use, from sources that exist
    kept: int = 0  # in use, from files that are gone and from earlier versions of files
    merged: int = 0
    replaced: int = 0  # a file stated them, or their stretch of time, anew
    removed: int = 0  # by `readout forget` or by retention
    passed_over: int = 0  # lines that rightly gave no row
    set_aside: int = 0

    def terms(self) -> list[tuple[str, int]]:
        """In plain words, those that `read` is the sum of. Only `stored` is there when it is 0."""
        others = {
            "merged as repeats": self.merged,
            "replaced": self.replaced,
            "kept from gone files": self.kept,
            "forgotten or expired": self.removed,
            "passed over": self.passed_over,
            "set aside": self.set_aside,
        }
        return [("stored", self.stored), *((label, count) for label, count in others.items() if count)]


@dataclass(frozen=True)
class Repeats:
    merged: int = 0
    differing: int = 0  # those whose content is not that of the row that counts
    example: tuple[Place, Place] | None = None  # a differing repeat, and the row that counts


@dataclass(frozen=True)
class Intake:
    """What one run took in."""

    files_read: int = 0
    rows_read: int = 0
    rows_set_aside: int = 0
    rows_replaced: int = 0
    replaced: list[str] = field(default_factory=list)  # files whose rows were stated anew
    vanished: list[str] = field(default_factory=list)  # files that it was the first run to miss
    dropped: list[str] = field(default_factory=list)  # files that exist, but that no source names any more
    unmatched: list[str] = field(default_factory=list)  # sources that name no file at present
    repaired: list[date | None] = field(default_factory=list)  # the days of damaged parts that were read again


@dataclass(frozen=True)
class TableStatus:
    table: str
    files: int
    rows_read: int
    rows_stored: int  # before repeats are merged
    rows_set_aside: int
    set_aside: list[SetAside]  # the first few
    oldest: datetime | None
    newest: datetime | None  # leaving out rows that were dated in the future when they were read
    vanished: list[str]  # files that are gone, and whose rows are kept
    waiting: list[str]  # files whose last line is half written
    failure: str | None
    transient: bool = False  # the failure is an outage, so trying again may help
    account: RowAccount = RowAccount()
    repeats: Repeats = Repeats()
    passed_over: dict[str, dict[str, int]] = field(default_factory=dict)  # by source, what its reader left out
    not_understood: dict[str, dict[str, int]] = field(default_factory=dict)
    intake: Intake = field(default_factory=Intake)


def status_of(table: str, contents: Contents) -> TableStatus:
    files = [contents.files[id_] for id_ in contents.file_order()]
    set_aside = (SetAside(file.name, line, reason) for file in files for line, reason in file.set_aside)
    counts = RepeatCounts.from_json(contents.head.repeats)
    account = _account(files, counts)
    kept = (file for file in files if file.gone and file.state != "purged" and file.rows_stored)
    return TableStatus(
        table=table,
        files=sum(not file.gone for file in files),
        rows_read=sum(file.rows_read for file in files),
        rows_stored=sum(file.rows_stored for file in files),
        rows_set_aside=account.set_aside,
        set_aside=list(islice(set_aside, EXAMPLES)),
        oldest=min((file.first for file in files if file.first), default=None),
        newest=max((file.newest for file in files if file.newest), default=None),
        vanished=list(dict.fromkeys(file.name for file in kept)),
        waiting=[file.name for file in files if file.waiting and not file.gone],
        failure=contents.head.failure,
        account=account,
        repeats=repeats_of(counts, lambda file: contents.files[file].name),
        passed_over=_by_source(files, lambda file: file.passed_over),
        not_understood=_by_source(files, lambda file: file.not_understood),
    )


def repeats_of(counts: RepeatCounts, name_of: Callable[[int], str]) -> Repeats:
    merged = counts.by_file.total() - counts.context
    if not counts.example:
        return Repeats(merged)
    file, line, last_file, last_line = counts.example
    example = Place(name_of(file), line), Place(name_of(last_file), last_line)
    return Repeats(merged, counts.differing, example)


def publishable(text: str) -> str:
    """With each absolute path cut to its last name, since the folders above may name a person or a machine."""
    return _ABSOLUTE_PATH.sub(".../", text)


def _account(files: list[FileRecord], counts: RepeatCounts) -> RowAccount:
    terms = {
        "stored": sum(file.rows_stored - counts.by_file[file.id] for file in files if not file.gone),
        "kept": sum(file.rows_stored - counts.by_file[file.id] for file in files if file.gone),
        "merged": counts.by_file.total() - counts.context,
        "replaced": sum(file.rows_replaced for file in files),
        "removed": sum(file.rows_removed for file in files),
        "passed_over": sum(file.rows_passed_over for file in files) + counts.context,
        "set_aside": sum(file.rows_set_aside for file in files),
    }
    return RowAccount(read=sum(terms.values()), **terms)


def _by_source(files: list[FileRecord], counts: Callable[[FileRecord], dict[str, int]]) -> dict[str, dict[str, int]]:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for file in filter(counts, files):
        totals[file.source].update(counts(file))
    return {source: dict(sorted(total.items())) for source, total in totals.items()}

"""What tests and periods are called, in menus, in links and in the names of files."""

from collections.abc import Iterable
from datetime import UTC, tzinfo

import xxhash
from pydantic_core import to_json

from reports import formats
from reports.models.feature import DatedResults, FeatureReport

_MOST_NAMED = 3
_CHANGING = {"as_of", "variants", "splits", "planned_splits", "periods", "tests", "all_time", "next_test"}


def key_of(results: DatedResults) -> str:
    """Its start, so that a link keeps its meaning whatever splits are saved later."""
    return results.start.astimezone(UTC).isoformat().removesuffix("+00:00").replace(":", "") + "Z"


def finished_key(report: FeatureReport, results: DatedResults, fields: Iterable[str], *others: object) -> str | None:
    """A digest of some fields of a test or period that has ended, and of the report's settings, for `Page.finished`."""
    if results.end is None:
        return None
    parts = (to_json(report, exclude=_CHANGING), to_json(results, include=set(fields)), to_json(others))
    return xxhash.xxh3_64_hexdigest(b"".join(parts))


def dates_of(results: DatedResults, zone: tzinfo) -> str:
    start, end = formats.day(results.start, zone), formats.day(results.end, zone)
    if results.end is None:
        return f"Since {start}"
    return formats.minute(results.start, zone) if start == end else formats.span(start, end)


def split_of(results: DatedResults) -> str:
    """What follows the dates, such as ": old 90%, new 10%"."""
    names = sorted(results.routed, key=lambda name: (name != results.baseline, name))
    if len(names) > _MOST_NAMED or not names:
        return f": {formats.count(len(names), 'variant')}"
    return ": " + ", ".join(
        f"{name} {formats.percent(results.shares[name])}" if results.shares else name for name in names
    )

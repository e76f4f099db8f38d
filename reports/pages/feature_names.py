"""What tests and periods are called, in menus and in links."""

from datetime import UTC, tzinfo

from reports import formats
from reports.models.feature import DatedResults

_MOST_NAMED = 3


def key_of(results: DatedResults) -> str:
    """Its start, so that a link keeps its meaning whatever splits are saved later."""
    return results.start.astimezone(UTC).isoformat().removesuffix("+00:00").replace(":", "") + "Z"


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

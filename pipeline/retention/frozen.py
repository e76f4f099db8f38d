"""The last figures of finished periods and tests, which are kept once retention deletes their rows."""

from collections.abc import Iterable
from datetime import datetime
from typing import TypeVar

from pydantic import ValidationError

from pipeline.errors import UserError
from pipeline.store.blobs import Blobs
from pipeline.store.cache import digest
from pipeline.store.store import Store
from reports.models.feature import DatedResults, FeatureReport

Dated = TypeVar("Dated", bound=DatedResults)

_FOLDER = "frozen/"


def freeze(store: Store, reports: Iterable[FeatureReport], began_before: datetime, now: datetime) -> None:
    """Keeps the figures of each finished period and test that began before a time, unless they are kept already."""

    def frozen(results: Dated) -> Dated:
        is_due = results.start < began_before and results.end is not None and results.end <= now
        return results.model_copy(update={"frozen": True}) if is_due else results

    current = [with_frozen_figures(store.blobs, each) for each in reports]
    for report in current + frozen_reports(store.blobs, excluding=[each.name for each in current]):
        kept = report.model_copy(
            update={"periods": list(map(frozen, report.periods)), "tests": list(map(frozen, report.tests))}
        )
        if kept != report:
            key = _key(report.name)
            store.blobs.put(key, kept.to_json())
            store.blobs.persist(key)


def with_frozen_figures(store: Blobs, report: FeatureReport) -> FeatureReport:
    """The report, with the kept figures of its finished periods and tests in place of fresh ones."""
    try:
        kept = _read(store, _key(report.name))
    except FileNotFoundError:
        return report
    return report.model_copy(
        update={
            "periods": _replaced(report.periods, kept.periods),
            "tests": _replaced(report.tests, kept.tests),
            "variants": list(dict.fromkeys([*report.variants, *kept.variants])),
        }
    )


def frozen_reports(store: Blobs, excluding: Iterable[str] = ()) -> list[FeatureReport]:
    """The reports as they were kept, which is all there is of a feature that has no rows left."""
    left_out = set(map(_key, excluding))
    return [_read(store, key) for key in store.list(_FOLDER) if key not in left_out]


def _key(feature: str) -> str:
    return f"{_FOLDER}{digest(feature)}.json"


def _read(store: Blobs, key: str) -> FeatureReport:
    try:
        return FeatureReport.model_validate_json(store.get(key))
    except ValidationError:
        raise UserError(
            f"The store's {key}, with the figures of finished periods whose rows were deleted, cannot be read. "
            "Restore it from a backup, or delete it to give those figures up."
        ) from None


def _replaced(fresh: list[Dated], kept: list[Dated]) -> list[Dated]:
    """A period whose dates were since edited in `routing` is another period, and has no kept figures."""
    by_dates = {(each.start, each.end): each for each in kept if each.frozen}
    # A test's steps are places among the periods, which an earlier split may since have moved.
    return [
        old.model_copy(update=each.model_dump(include={"steps"}))
        if (old := by_dates.get((each.start, each.end)))
        else each
        for each in fresh
    ]

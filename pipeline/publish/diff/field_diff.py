"""One place in an old and a new report.json, and the ways in which it can have changed.

Either may come from another release, so both are read as plain JSON, and a field that one lacks has not changed.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from reports import formats
from reports.labels import TONES
from reports.models.base import Unit
from reports.models.changes import ChangeKind, ReportChange

MISSING: Any = object()
_NAMES_SHOWN = 5


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = as_dict(value).get(key, MISSING)
    return value


def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: Any) -> str:
    """Returns blank text for what is missing or null."""
    if isinstance(value, list):
        return ", ".join(map(as_text, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value) if isinstance(value, str | int | float) else ""


def as_number(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and math.isfinite(value) else None


def in_words(key: str) -> str:
    return key.replace("_", " ")


@dataclass(frozen=True)
class RankedChange:
    change: ReportChange
    weight: float = 0  # orders the changes of one kind, the heaviest first


@dataclass(slots=True)
class FieldDiff:
    old: Any
    new: Any
    report: str
    page: str
    found: list[RankedChange]  # shared by all the spots of a report
    subject: tuple[str, ...] = ()

    def __getitem__(self, key: str) -> "FieldDiff":
        return self.at(dig(self.old, key), dig(self.new, key))

    def at(self, old: Any, new: Any) -> "FieldDiff":
        return FieldDiff(old, new, self.report, self.page, self.found, self.subject)

    def through(self, reshape: Callable[[Any], Any]) -> "FieldDiff":
        return self.at(*(side if side is MISSING else reshape(side) for side in (self.old, self.new)))

    def named(self, name: str) -> "FieldDiff":
        return FieldDiff(self.old, self.new, self.report, self.page, self.found, (*self.subject, name))

    @property
    def in_both(self) -> bool:
        return self.old is not MISSING and self.new is not MISSING

    @property
    def unit(self) -> Unit:
        unit: Unit = dig(self.new, "unit")
        return unit if unit in get_args(Unit) else "number"

    def label(self, key: str, field: str = "label") -> str:
        return as_text(dig(self.new, field)) or key

    def entries(self) -> Iterator[tuple[str, "FieldDiff"]]:
        """Yields each entry of the new report, paired with the old one of the same key."""
        return ((key, self[key]) for key in as_dict(self.new))

    def note(self, kind: ChangeKind, text: str, weight: float = 0, **fields: Any) -> None:
        change = ReportChange(
            kind=kind, report=self.report, page=self.page, subject=list(self.subject), text=text, **fields
        )
        self.found.append(RankedChange(change, weight))

    def membership(self, noun: str, show: Callable[[str], str] = str) -> None:
        """Notes the entries that only one side has."""
        if not self.in_both:
            return
        old, new = as_dict(self.old), as_dict(self.new)
        for what, side, other in (("added", new, old), ("gone", old, new)):
            if names := [show(key) for key in side if key not in other]:
                counted = formats.count(len(names), noun) if len(names) > 1 else noun
                self.note("part", f"{counted} {what}: {formats.some(names, _NAMES_SHOWN)}")

    def state(self, kind: ChangeKind, labels: Mapping[Any, str], *, announce: bool = False) -> None:
        """Notes a flip. With `announce`, also a state that has no old self, if it is one that someone would act on."""
        old, new = as_text(self.old), as_text(self.new)
        tone = TONES.get(new)
        flipped = bool(old and new) and old != new
        if flipped or (announce and not old and (tone in ("bad", "warn") or (tone == "good" and kind in _GOOD_NEWS))):
            was, now = (labels.get(word, in_words(word)) for word in (old, new))
            text = f"{was} → {now}" if old else f"{now} (new)"
            weight = {"bad": 3, "warn": 2, "good": 1}.get(tone or "", 0)
            self.note(kind, text, weight, old=old or None, new=new, alarming=tone == "bad")

    def wording(self, kind: ChangeKind, blank: str = "none") -> None:
        old, new = as_text(self.old), as_text(self.new)
        if self.in_both and old != new:
            self.note(kind, f"{old or blank} → {new or blank}", old=old or None, new=new or None)

    def figure(
        self, unit: Unit = "number", *, minor: bool = False, signed: bool = False, null: str = "unknown"
    ) -> None:
        """A `minor` figure, such as a count, is listed after the others. A `signed` one is itself a change."""
        old, new = as_number(self.old), as_number(self.new)
        if not self.in_both or old == new:
            return
        was, now = (null if value is None else _printed(value, unit, signed) for value in (old, new))
        text, difference, relative, size = f"{was} → {now}", None, None, math.inf
        if old is not None and new is not None:
            if math.isclose(old, new, rel_tol=1e-9):
                return
            difference = new - old
            relative = difference / abs(old) if old and not signed else None
            by = [formats.difference(difference, unit), *([formats.change(relative)] if relative else [])]
            text += f" ({', '.join(by)})"
            size = abs(difference if signed else relative or math.inf)
        weight = math.atan(size) - (math.pi if minor else 0)
        self.note("figure", text, weight, old=old, new=new, difference=difference, relative=relative)


# A new check that passes, or a new guardrail that is safe, is no news.
_GOOD_NEWS = ("verdict", "recommendation")


def _printed(value: float, unit: Unit, signed: bool) -> str:
    return formats.change(value) if signed else formats.number(value, unit)

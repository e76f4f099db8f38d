"""A metric's table of likely ranges, and the axis that it is drawn on."""

from dataclasses import dataclass, field, replace
from functools import partial

from reports import formats
from reports.charts.axis import Axis, reach
from reports.labels import named
from reports.models.results import Comparison, MetricResult, VariantValue

Cells = dict[str, Comparison | VariantValue]
Drawn = tuple[float | None, float | None, float | None]  # low, middle, high


@dataclass(frozen=True)
class Row:
    name: str
    users: int
    value: str
    found: Comparison | None = None  # None for the baseline, and for a variant that is not routed
    change: str = formats.DASH
    likely: str = ""
    drawn: Drawn = (None, None, None)
    is_difference: bool = False  # rather than a relative change
    exact_value: float | None = None

    @property
    def exact_change(self) -> Drawn:
        """What `change` and `likely` print, unrounded."""
        if not (found := self.found) or found.difference is None:
            return None, None, None
        if self.is_difference:
            return found.difference_low, found.difference, found.difference_high
        return found.change_low, found.change, found.change_high


@dataclass(frozen=True)
class RangeTable:
    key: str
    metric: MetricResult
    rows: list[Row]
    in_points: bool  # whether its guardrail's margin is in percentage points
    of_differences: bool
    axis: Axis = field(default=Axis(-1, 1))

    @property
    def limit(self) -> float | None:
        """A guardrail's margin, signed to point the way that is worse."""
        margin = self.metric.margin
        return margin and (margin if self.metric.better == "lower" else -margin)

    @property
    def drawn_limit(self) -> float | None:
        return self.limit if self.in_points == self.of_differences else None

    @property
    def notes(self) -> list[tuple[str, str, bool]]:
        """Each note once: whom it is about unless that is plain, its text, and whether it is a caution."""
        compared = [(row, row.found) for row in self.rows if row.found]
        about: dict[tuple[str, bool], list[str]] = {}
        for row, found in compared:
            # A table that is always of differences need not say why it has no relative change.
            if found.reason and not (self.in_points and row.likely):
                about.setdefault((found.reason, False), []).append(row.name)
            if found.outlook:
                about.setdefault((found.outlook, False), []).append(row.name)
            for caution in found.cautions:
                about.setdefault((caution, True), []).append(row.name)
        return [
            ("" if len(names) == len(compared) or _names_itself(text, names) else formats.listed(names), text, caution)
            for (text, caution), names in about.items()
        ]


def rows_of(cells: Cells, users: dict[str, int], metric: MetricResult, in_points: bool) -> list[Row]:
    compared = [cell for cell in cells.values() if isinstance(cell, Comparison)]
    values = formats.alike((cell.value for cell in cells.values()), metric.unit)
    changes = formats.alike((reach(cell.change_low, cell.change_high) for cell in compared), "share")
    gaps = formats.alike((reach(cell.difference_low, cell.difference_high) for cell in compared), metric.unit)

    def row_of(name: str, cell: Comparison | VariantValue) -> Row:
        row = partial(Row, name, users[name], formats.number(cell.value, values), exact_value=cell.value)
        if not isinstance(cell, Comparison):
            return row()
        if cell.difference is None:
            return row(cell)
        if cell.change is None or in_points:
            low, high = cell.difference_low, cell.difference_high
            printed = formats.difference(cell.difference, gaps), formats.difference_range(low, high, gaps)
            return row(cell, *printed, (low, cell.difference, high), is_difference=True)
        low, high = cell.change_low, cell.change_high
        printed = formats.change(cell.change, changes), formats.change_range(low, high, changes)
        return row(cell, *printed, (low, cell.change, high))

    return [row_of(name, cell) for name, cell in cells.items()]


def block_of(key: str, metric: MetricResult, cells: Cells, users: dict[str, int], in_points: bool) -> RangeTable:
    rows = rows_of(cells, users, metric, in_points)
    kinds = {row.is_difference for row in rows if row.likely}
    if len(kinds) > 1:
        # A bare difference has no place on an axis of relative changes.
        rows = [replace(row, drawn=(None, None, None)) if row.is_difference else row for row in rows]
    return RangeTable(key, metric, rows, in_points, of_differences=in_points or kinds == {True})


def on_shared_axes(blocks: list[RangeTable]) -> list[RangeTable]:
    """Relative changes share an axis, and so do the built-in rates. Any other difference has its metric's own."""
    scales = [
        (block.of_differences, block.key if block.of_differences and not block.in_points else "") for block in blocks
    ]
    axes = {
        scale: _axis([block for block, own in zip(blocks, scales, strict=True) if own == scale])
        for scale in set(scales)
    }
    return [replace(block, axis=axes[scale]) for block, scale in zip(blocks, scales, strict=True)]


def _axis(blocks: list[RangeTable]) -> Axis:
    ranges = [(row.drawn[0], row.drawn[2]) for block in blocks for row in block.rows]
    findings = [row.drawn[1] for block in blocks for row in block.rows if block.metric.primary or _is_finding(row)]
    must_hold = [1.25 * value for value in (*findings, *(block.drawn_limit for block in blocks)) if value]
    printed = partial(formats.difference, unit=blocks[0].metric.unit) if blocks[0].of_differences else formats.change
    return Axis.around_zero(ranges, printed, must_hold)


def _is_finding(row: Row) -> bool:
    """A confirmed change stays on the axis, unless it is more than a doubling and would flatten all the others."""
    confirmed = row.found is not None and row.found.is_confirmed
    return confirmed and (row.is_difference or abs(row.drawn[1] or 0) <= 1)


def _names_itself(text: str, names: list[str]) -> bool:
    return len(names) == 1 and (text.startswith(f"{named(names[0])} ") or f" {named(names[0])}'s " in text)

"""How each column of each table is typed."""

import polars as pl

from pipeline.ingest.values import names, texts
from pipeline.ingest.values.numbers import Quantity, numbers
from pipeline.ingest.values.times import times
from pipeline.ingest.values.typed import Notation, Typed
from pipeline.tables import NUMBER, Table

DAYS_AHEAD = 2
DAYS_AHEAD_FOR_ROUTING = 366  # a split may be planned

_MONEY = r"[a-z]{0,2}\p{Sc}|usd|eur|gbp"
EVENT_VALUE = Quantity(_MONEY, signed=True)
METRIC = Quantity(f"{_MONEY}|%", most=1e100, signed=True, percent_is_fraction=True)
NAMED_NUMBER = Quantity(f"{_MONEY}|%|ms|tokens", most=1e100, signed=True, percent_is_fraction=True)
_QUANTITIES = {
    "cost_usd": Quantity(r"(?:us)?\$|usd", most=1e9),
    "latency_ms": Quantity("ms", most=30 * 86_400_000, per_second=1000),
    "duration_seconds": Quantity("s|sec|seconds", most=1e9, per_second=1),
    "weight": Quantity("%"),
    "attempt": Quantity(most=1e6, whole=True),
    "value": EVENT_VALUE,
}
_OUTCOMES = {
    **dict.fromkeys((*names.TRUE, "pass", "passed", "correct"), "1"),
    **dict.fromkeys((*names.FALSE, "fail", "failed", "incorrect"), "0"),
}
_COUNT = Quantity("tokens", most=1e12, whole=True)
_BY_KIND = {"id": texts.ids, "text": texts.texts, "name": names.names, "word": names.words, "flag": names.flags}
_FIXED_WORDS = {
    ("requests", "status"): names.request_statuses,
    ("requests", "purpose"): names.purposes,
    ("card_events", "kind"): names.card_event_kinds,
}


def type_column(cells: pl.Series, table: Table, column: str, notation: Notation, scale: float = 1) -> Typed:
    kind = table.columns.get(column, "name")
    if column.startswith(NUMBER) or column == "score":
        return type_scores(cells, METRIC if column == "score" else NAMED_NUMBER, notation, scale)
    if kind == "time":
        return times(cells, notation, days_ahead=DAYS_AHEAD_FOR_ROUTING if table.name == "routing" else DAYS_AHEAD)
    if kind == "id" and column not in table.required and column in ("request_id", "event_id", "run_id", "account_id"):
        return texts.optional_keys(cells)
    if kind in _BY_KIND:
        return _FIXED_WORDS.get((table.name, column), _BY_KIND[kind])(cells)
    return numbers(cells, _QUANTITIES.get(column, _COUNT), notation, scale)


def type_scores(cells: pl.Series, quantity: Quantity, notation: Notation, scale: float = 1) -> Typed:
    """Numbers, or true and false in any spelling, as in a metric or a column listed under `unpivot`."""
    if cells.dtype == pl.Boolean:
        cells = cells.cast(pl.Int8)
    elif not cells.dtype.is_numeric():
        cells = texts.as_text(cells)
        if cells.cast(pl.Float64, strict=False).null_count() > cells.null_count():
            cells = texts.replace_words(cells, _OUTCOMES)
    return numbers(cells, quantity, notation, scale)

"""Names, fixed words and flags: columns with few distinct values, each of which is looked at once."""

from collections.abc import Callable
from functools import lru_cache

import polars as pl

from pipeline.ingest import limits
from pipeline.ingest.values.texts import as_text, snake_cased, texts
from pipeline.ingest.values.typed import CellProblem, Typed, over_distinct, problems
from pipeline.tables import CARD_EVENT_KINDS, PURPOSES, REQUEST_STATUSES

TRUE = ("true", "yes", "y", "t", "on", "x", "1", "1.0")
FALSE = ("false", "no", "n", "f", "off", "0", "0.0")

_HTTP = {
    **dict.fromkeys(range(200, 300), "ok"),
    **dict.fromkeys(range(400, 500), "bad_request"),
    **dict.fromkeys(range(500, 600), "provider_error"),
    401: "auth_error",
    402: "billing_error",
    403: "auth_error",
    408: "timeout",
    429: "rate_limited",
    499: "cancelled",
    504: "timeout",
}
STATUSES = {
    **{status: status for status in REQUEST_STATUSES},
    **{str(code): status for code, status in _HTTP.items()},
    "success": "ok",
    "error": "provider_error",
    "failure": "provider_error",
    "canceled": "cancelled",
}
_KINDS = {kind: kind for kind in CARD_EVENT_KINDS}
_FLAGS = dict.fromkeys(TRUE, "true") | dict.fromkeys(FALSE, "false")
_MOST_REMEMBERED = 100  # distinct values in a column

_Convert = Callable[[pl.Series], Typed]


def names(cells: pl.Series) -> Typed:
    return _categories(cells, Typed)


def words(cells: pl.Series) -> Typed:
    return _categories(cells, _as_word)


def request_statuses(cells: pl.Series) -> Typed:
    return _categories(cells, _as_status)


def purposes(cells: pl.Series) -> Typed:
    return _categories(cells, _as_purpose)


def card_event_kinds(cells: pl.Series) -> Typed:
    return _categories(cells, _as_kind)


def flags(cells: pl.Series) -> Typed:
    if cells.dtype == pl.Boolean:
        return Typed(cells)
    typed = _categories(cells, _as_flag)
    return Typed(typed.values == "true", typed.problems)


def _as_word(text: pl.Series) -> Typed:
    return Typed(_word(text))


def _as_status(text: pl.Series) -> Typed:
    codes = _word(text).str.replace(r"^(?:http_?)?(\d{3})(?:\.0|_[a-z_]+)?$", "${1}")
    return _one_of(codes, STATUSES, f"one of {', '.join(REQUEST_STATUSES)}, or an HTTP code")


def _as_purpose(text: pl.Series) -> Typed:
    """A log may have a `purpose` of its own, and any other word than ours is users' traffic."""
    return Typed(_word(text).replace_strict(PURPOSES, PURPOSES, default=None))


def _as_kind(text: pl.Series) -> Typed:
    return _one_of(_word(text), _KINDS, f"one of {', '.join(_KINDS)}")


def _as_flag(text: pl.Series) -> Typed:
    return _one_of(_word(text), _FLAGS, "true or false")


def _word(text: pl.Series) -> pl.Series:
    return snake_cased(text).str.replace(r"(\w)\.$", "${1}")


def _categories(cells: pl.Series, convert: _Convert) -> Typed:
    def checked(distinct: pl.Series) -> Typed:
        return _checked(distinct, convert) if len(distinct) > _MOST_REMEMBERED else _remembered(convert, *distinct)

    return over_distinct(cells if cells.dtype in (pl.Categorical, pl.Enum) else as_text(cells), checked)


@lru_cache(maxsize=64)
def _remembered(convert: _Convert, *distinct: str) -> Typed:
    """Each block of a log brings the same few names, and checking them costs as much as typing thousands of rows."""
    return _checked(pl.Series(distinct, dtype=pl.String), convert)


def _checked(distinct: pl.Series, convert: _Convert) -> Typed:
    text = texts(distinct)
    too_long = text.values.str.len_chars() > limits.NAME_LENGTH
    typed = convert(text.values.zip_with(~too_long, text.values.clear(1)))
    found = problems((too_long, f"is longer than {limits.NAME_LENGTH} characters, too long for a name"))
    return Typed(typed.values.cast(pl.Categorical), text.problems + found + typed.problems)


def _one_of(spelled: pl.Series, known: dict[str, str], expected: str) -> Typed:
    values = spelled.replace_strict(known, default=None, return_dtype=pl.String)
    if values.null_count() == spelled.null_count():
        return Typed(values)
    unknown = values.is_null() & spelled.is_not_null()
    reason = f"is not {expected}. Translate it with the source's `values`"
    return Typed(values, [CellProblem(unknown, reason)])

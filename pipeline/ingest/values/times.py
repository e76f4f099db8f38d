"""Times as programs and spreadsheets write them, to UTC."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import polars as pl
import pyarrow as pa

from pipeline.ingest.values.numbers import NO_VALUE
from pipeline.ingest.values.texts import as_text
from pipeline.ingest.values.typed import AmbiguousCellError, Notation, Typed, problems
from pipeline.store.dtypes import TIME

EARLIEST = datetime(1990, 1, 1, tzinfo=UTC)
# A machine whose clock says it is earlier than this program was written is wrong.
_WRITTEN = datetime(2027, 1, 1, tzinfo=UTC)

_FARTHEST_WAIT = 100 * 366 * 86_400 * 10**6  # in microseconds
_ISO_FORMATS = ("%+", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f%#z")
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_PARTS = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>\d{{1,4}}|{_MONTH})[-/. ]+(?P<b>\d{{1,2}}|{_MONTH})(?:st|nd|rd|th)?[-/., ]+(?P<c>\d{{4}}|\d{{1,2}})"
    r"(?:(?:[t_:]|,? (?:at )?)(?P<hour>\d{1,2})[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[ap])?(?:\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)?(?: ?(?P<sign>[-+])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?(?: utc|\[.+\])?)?)?$"
)
_DAY_NUMBERS = (35_000 * 10**6, 55_000 * 10**6)
_DAY_NUMBER = "is in 1970, or is a spreadsheet's count of days. In the spreadsheet, format the column as a date"
_NOT_A_TIME = "is not a date or time that can be read. Write it like 2026-09-01T14:30:00Z"


def times(cells: pl.Series, notation: Notation, *, days_ahead: int) -> Typed:
    if cells.dtype in (pl.Datetime, pl.Date):
        typed = Typed(_in_utc(cells, notation.timezone))
    else:
        typed = _from_text(as_text(cells), notation)
    micros = typed.values.to_physical()
    first = int(EARLIEST.timestamp() * 1e6)
    last = int((max(datetime.now(UTC), _WRITTEN) + timedelta(days=days_ahead)).timestamp() * 1e6)
    lowest, highest = micros.min(), micros.max()
    if not isinstance(lowest, int) or not isinstance(highest, int) or first <= lowest <= highest <= last:
        return typed
    ahead = micros.filter(micros.is_between(last + 1, last + _FARTHEST_WAIT)).min()
    if isinstance(ahead, int):
        due = datetime.fromtimestamp(ahead / 1e6, UTC) - timedelta(days=days_ahead)
        notation.due = min(due, notation.due or due)
    found = problems(
        (micros.is_between(*_DAY_NUMBERS) & (cells.dtype not in (pl.Datetime, pl.Date)), _DAY_NUMBER),
        (micros < first, f"is before {EARLIEST.year}, which no log is"),
        (micros > last, f"is more than {days_ahead} days in the future"),
    )
    return Typed(typed.values, typed.problems + found)


def _in_utc(moments: pl.Series, zone: str) -> pl.Series:
    if getattr(moments.dtype, "time_zone", None):
        return moments.cast(TIME, strict=False)
    local = moments.cast(pl.Datetime("us"), strict=False)
    if zone == "UTC":
        return local.cast(TIME)
    # Absurd years would overflow the zone's arithmetic. They stay absurd, and are set aside.
    local = local.clip(datetime(1900, 1, 1), datetime(2200, 1, 1))

    def placed(wall_clock: pl.Series) -> pl.Series:
        return wall_clock.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").cast(TIME)

    utc, hour = placed(local), timedelta(hours=1)
    # A time in the hour that clocks skip is read as if they had not moved yet.
    return utc if utc.null_count() == local.null_count() else utc.fill_null(placed(local - hour) + hour)


def _from_text(text: pl.Series, notation: Notation) -> Typed:
    """The usual form of the column is parsed in one pass, and only what that leaves gets a closer look."""
    values = _usual_form(text, notation.timezone)
    if values.null_count() == text.null_count():
        return Typed(values)
    left = values.is_null() & text.is_not_null()
    rest = text.zip_with(left, text.clear(1)).str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    values = values.fill_null(_from_epoch(rest))
    rest = rest.zip_with(values.is_null(), rest.clear(1))
    values = values.fill_null(_from_parts(rest, notation))
    return Typed(values, problems((values.is_null() & ~rest.is_in(NO_VALUE), _NOT_A_TIME)))


def _usual_form(text: pl.Series, zone: str) -> pl.Series:
    sample = text.drop_nulls().head(3)
    if sample.str.contains(r"^\d{9,}(\.\d*)?$").any():
        return _from_epoch(text)
    # Arrow is ten times as fast as Polars, but gives up on a whole column for one cell that is not strict ISO 8601.
    for strict in (pa.timestamp("ns", "UTC"), pa.timestamp("ns")):
        with suppress(pa.ArrowInvalid):
            sample.to_arrow().cast(strict)
            return _in_utc(pl.Series(text.to_arrow().cast(strict)), zone)
    # Looser than it looks: %Y would take the 03 of 03-11-26.
    for form in _ISO_FORMATS if sample.str.contains(r"^\d{4}-").any() else ():
        if _parsed(sample, form).count():
            return _in_utc(_parsed(text, form), zone)
    return pl.Series(dtype=TIME).clear(len(text))


def _parsed(text: pl.Series, form: str) -> pl.Series:
    return text.str.to_datetime(form, time_unit="us", strict=False, cache=False)


def _from_epoch(text: pl.Series) -> pl.Series:
    """The size of a number tells its unit, since no log is from the 1970s. 20260901 is a date, as is 20260901143000."""
    whole, number = pl.col("whole"), pl.col("number")
    integers = text.cast(pl.Int64, strict=False)
    floats = (text if integers.count() < text.count() else integers).cast(pl.Float64, strict=False)
    numbers = pl.DataFrame({"whole": integers, "number": floats.fill_nan(None).clip(0, 9e18)})
    micros = (
        pl.when(number.is_between(19e6, 21e6) | number.is_between(19e12, 21e12))
        .then(None)
        .when(number < 1e11)
        .then((number * 1e6).round().cast(pl.Int64, strict=False))
        .when(number < 1e14)
        .then((number * 1e3).round().cast(pl.Int64, strict=False))
        .when(number < 1e17)
        .then(number.cast(pl.Int64))
        .otherwise(pl.coalesce(whole, number.cast(pl.Int64)) // 1000)
    )
    return numbers.select(micros.cast(TIME)).to_series()


def _from_parts(text: pl.Series, notation: Notation) -> pl.Series:
    text = text.str.replace(r"^(\d{8})(\d{6})$", "${1}t${2}")
    text = text.str.replace(r"^(\d{4})(\d\d)(\d\d)(t|$)", "${1}-${2}-${3}${4}")
    text = text.str.replace(r"t(\d\d)-?(\d\d)-?(\d\d)", "t${1}:${2}:${3}").str.replace_all(r"\s+", " ")
    parts = text.str.extract_groups(_PARTS).struct.unnest()
    hour, half = _number("hour").fill_null(0), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (half == "p").cast(pl.Int64))
    clock = [hour, _number("minute").fill_null(0), _number("second").fill_null(0)]
    fraction = pl.col("fraction").fill_null("0").str.head(6)
    written = pl.format("{}-{}-{} {}:{}:{}.{}", *_date_parts(parts, notation), *clock, fraction)
    local = _parsed(parts.select(written).to_series(), "%Y-%m-%d %H:%M:%S%.f")
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    minutes = sign * (_number("hours") * 60 + _number("minutes").fill_null(0))
    offset = parts.select(pl.duration(minutes=pl.coalesce(minutes, pl.when(pl.col("utc").is_not_null()).then(0))))
    return (local.cast(TIME) - offset.to_series()).fill_null(_in_utc(local, notation.timezone))


def _date_parts(parts: pl.DataFrame, notation: Notation) -> Sequence[pl.Expr]:
    a, b, c = _number("a"), _number("b"), _number("c")
    year_first = pl.col("a").str.contains(r"^\d{4}$")
    named = {side: pl.col(side).str.head(3).replace_strict(_MONTHS, range(1, 13), default=None) for side in "ab"}
    in_doubt = ~year_first & a.is_not_null() & b.is_not_null()
    day_first = named["b"].is_not_null() | (in_doubt & (_date_order(parts, in_doubt, notation) == "day_first"))
    year = pl.when(year_first).then(a).when(c < 70).then(c + 2000).when(c < 100).then(c + 1900).otherwise(c)
    month = pl.when(year_first | day_first).then(pl.coalesce(named["b"], b)).otherwise(pl.coalesce(named["a"], a))
    return year, month, pl.when(year_first).then(c).when(day_first).then(a).otherwise(b)


def _date_order(parts: pl.DataFrame, in_doubt: pl.Expr, notation: Notation) -> str:
    """As declared, or else as the file's other dates prove: only one order can read 13/01/2026."""
    if notation.date_order:
        return notation.date_order
    a, b = _number("a"), _number("b")
    fits = parts.select(
        day_first=in_doubt & a.is_between(13, 31) & (b <= 12),
        month_first=in_doubt & b.is_between(13, 31) & (a <= 12),
        either=in_doubt & a.is_between(1, 12) & b.is_between(1, 12) & (a != b),
    )
    notation.shown_orders |= {order for order in ("day_first", "month_first") if fits[order].any()}
    notation.inferred |= bool(notation.shown_orders)
    if len(notation.shown_orders) > 1 or (fits["either"].any() and not notation.shown_orders):
        raise AmbiguousCellError(
            fits.select(pl.any_horizontal(pl.all())).to_series(),
            "has a date like 01/02/2026, and the file does not settle whether the day or the month comes first. "
            "Add `date_order: day_first` or `date_order: month_first` to the source.",
        )
    return next(iter(notation.shown_orders), "day_first")


def _number(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int64, strict=False)

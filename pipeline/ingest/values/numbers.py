"""Numbers as programs and spreadsheets write them: `1e-3`, `$1,234.50`, `1.234,5`, `12 ms`."""

from dataclasses import dataclass

import polars as pl

from pipeline.ingest.values.texts import as_text
from pipeline.ingest.values.typed import AmbiguousCellError, CellProblem, Notation, Typed, problems

NO_VALUE = ("", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "nil", "unknown", "\\n", "-", "–", "—")

_EXPONENT = r"(e[-+]?\d+)?"
_WITH_POINT = rf"^[-+]?(\d*|[1-9]\d{{0,2}}(,\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}})(\.\d*)?{_EXPONENT}$"
_WITH_COMMA = rf"^[-+]?(\d*|[1-9]\d{{0,2}}(\.\d{{3}})+)(,\d*)?{_EXPONENT}$"


@dataclass(frozen=True)
class Quantity:
    """What a column's numbers can be, and the unit that may be written beside them."""

    unit: str = ""
    most: float = 1e15
    signed: bool = False
    whole: bool = False
    percent_is_fraction: bool = False
    per_second: float | None = None


def numbers(cells: pl.Series, quantity: Quantity, notation: Notation, scale: float = 1) -> Typed:
    if cells.dtype.is_numeric():
        typed = Typed(cells if quantity.whole and cells.dtype.is_integer() else cells.cast(pl.Float64))
    elif cells.dtype == pl.Duration and quantity.per_second:
        typed = Typed(cells.dt.total_microseconds() * (quantity.per_second / 1e6))
    else:
        typed = _from_text(as_text(cells), quantity, notation)
    values = typed.values if scale == 1 or cells.dtype == pl.Duration else typed.values * scale
    if values.dtype.is_float() and values.is_nan().any():
        values = values.fill_nan(None)
    found = typed.problems + _impossible(values, quantity)
    return Typed(values.cast(pl.Int64, strict=False) if quantity.whole else values, found)


def note_decimals(cells: pl.Series, notation: Notation) -> None:
    """Learn the decimal mark from a column, so that it can settle a doubt in another."""
    if notation.decimal is None and cells.dtype == pl.String:
        notation.shown_decimals |= _shown(_bare(cells.unique(), r"[^\d.,]+"))


def _impossible(values: pl.Series, quantity: Quantity) -> list[CellProblem]:
    lowest, highest = values.min(), values.max()
    if not isinstance(lowest, int | float) or not isinstance(highest, int | float):
        return []
    checks = []
    if lowest < 0 and not quantity.signed:
        checks.append((values < 0, "is negative"))
    if max(highest, -lowest) > quantity.most:
        checks.append((values.cast(pl.Float64).abs() > quantity.most, f"is infinite, or over {quantity.most:.3g}"))
    if quantity.whole and values.dtype.is_float():
        checks.append((values != values.floor(), "is not a whole number"))
    return problems(*checks)


def _from_text(text: pl.Series, quantity: Quantity, notation: Notation) -> Typed:
    plain = text.cast(pl.Float64, strict=False)
    if notation.decimal == "comma" or notation.points_may_group or "comma" in notation.shown_decimals:
        plain = plain.zip_with(~text.str.contains(".", literal=True), plain.clear(1))
    if plain.null_count() == text.null_count():
        return Typed(plain)
    text = text.zip_with(plain.is_null(), text.clear(1))
    bare = _bare(text, quantity.unit)
    point = bare.str.replace_all(",", "", literal=True).cast(pl.Float64, strict=False)
    point = point.zip_with(bare.str.contains(_WITH_POINT) | bare.str.contains("^[-+]?inf"), point.clear(1))
    comma = bare.str.replace_all(".", "", literal=True).str.replace(",", ".").cast(pl.Float64, strict=False)
    comma = comma.zip_with(bare.str.contains(_WITH_COMMA), comma.clear(1))
    mark = notation.decimal or _decimal_mark(text, bare, point != comma, quantity, notation)
    values = comma.fill_null(point) if mark == "comma" else point.fill_null(comma)
    if quantity.percent_is_fraction:
        values = (values / 100).zip_with(text.str.contains("%", literal=True), values)
    unread = values.is_null() & ~bare.is_in(NO_VALUE)
    return Typed(plain.fill_null(values), problems((unread, "is not a number")))


def _decimal_mark(text: pl.Series, bare: pl.Series, doubtful: pl.Series, quantity: Quantity, notation: Notation) -> str:
    """Only a number such as 1,234 or 1.234 is in doubt. The column's other cells decide, and then the file's."""
    shown = _shown(bare)
    notation.shown_decimals |= shown
    if not doubtful.any():
        return "point"
    has_comma = bare.filter(doubtful).str.contains(",", literal=True)
    if text.filter(doubtful).str.contains(r"^\s*[-(]?\s*[$£]").all() and "comma" not in notation.shown_decimals:
        return "point"
    if quantity.whole and has_comma.all() and "comma" not in notation.shown_decimals:
        return "point"
    if not (has_comma.any() or notation.points_may_group or "comma" in notation.shown_decimals):
        return "point"
    notation.inferred = True
    for marks in (shown, notation.shown_decimals):
        if len(marks) == 1:
            return next(iter(marks))
    if quantity.whole and not has_comma.any() and not bare.filter(doubtful).str.ends_with(".000").all():
        return "comma"
    raise AmbiguousCellError(
        doubtful,
        f"has a number written like {'1,234' if has_comma[0] else '1.234'}, where the mark could group thousands or "
        "start decimals. Add `decimal: point` or `decimal: comma` to the source.",
    )


def _bare(text: pl.Series, unit: str) -> pl.Series:
    """Without the unit, and without spaces or apostrophes between thousands. (5) and 5- are an accountant's -5."""
    bare = text.str.normalize("NFKC").str.to_lowercase().str.strip_chars().str.replace("−", "-")
    bare = bare.str.replace(r"^\((.+)\)$|^(.*\d)-$", "-${1}${2}")
    if unit:
        bare = bare.str.replace(rf"^([-+]?)\s*(?:{unit})\s*", "${1}").str.replace(rf"([\d.])\s*(?:{unit})$", "${1}")
    grouped = bare.str.contains(r"^[-+]?\d{1,3}([ '’]\d{3})+([.,]\d*)?$")
    return bare.str.replace_all("[ '’]", "").zip_with(grouped, bare)


def _shown(bare: pl.Series) -> set[str]:
    """The marks that some cells can only be read with. A stray cell among many does not count."""
    point, comma = bare.str.contains(_WITH_POINT), bare.str.contains(_WITH_COMMA)
    counts = {"point": (point & ~comma).sum(), "comma": (comma & ~point).sum()}
    return {mark for mark, count in counts.items() if count and count * 20 > max(counts.values())}

"""How each column of a file becomes a figure per user: what an empty cell means, and what several rows come to."""

from dataclasses import dataclass
from typing import Literal

import polars as pl
from scipy.special import chdtrc

from pipeline.compare.directions import is_amount, is_average
from pipeline.compare.sheet import Sheet
from pipeline.errors import UserError
from reports.formats import count, listed, percent

_FEWEST_REPEATS = 20  # users with several rows, below which equal values may be chance
_MOST_PRICES = 20  # an amount with no more values than this may be a price that a user pays again and again
_UNEVEN_P = 0.001


@dataclass(frozen=True)
class UserFigure:
    kind: Literal["conversion", "sum", "avg"]
    values: pl.Series  # row for row, and null where a row adds nothing


def user_figures(sheet: Sheet, headers: list[str], notes: list[str], *, empty_is_zero: bool) -> dict[str, UserFigure]:
    """What is assumed is added to `notes`."""
    users, figures = sheet.rows["unit"], {}
    has_repeats = users.n_unique() < len(users)
    ways: dict[str, list[str]] = {}
    for header in headers:
        values = sheet.figures[header]
        if values.has_nulls() and (empty_is_zero or _empty_means_none(header, values, sheet.rows["variant"], notes)):
            values = values.fill_null(0)
        if values.has_nulls() or (has_repeats and is_average(header)):
            figure, way = UserFigure("avg", values), "averaged"
        elif values.is_in([0.0, 1.0]).all():
            figure, way = UserFigure("conversion", values.replace(0, None)), "counted if any of them has it"
        else:
            figure, way = UserFigure("sum", values.replace(0, None)), "added up"
        if has_repeats and figure.kind != "conversion" and _is_copied_to_each_row(header, figure.values, users):
            first = pl.when(pl.col("value").is_not_null().cum_sum().over("user") == 1).then("value")
            once = pl.DataFrame({"user": users, "value": figure.values}).select(first).to_series()
            figure, way = UserFigure(figure.kind, once), "taken once, being the same on each"
        figures[header] = figure
        ways.setdefault(way, []).append(header)
    if has_repeats:
        parts = (f"{listed(names)} {'is' if len(names) == 1 else 'are'} {way}" for way, names in ways.items())
        notes.append(f"Over a user's several rows, {'; '.join(parts)}.")
    return figures


def _empty_means_none(header: str, values: pl.Series, variants: pl.Series, notes: list[str]) -> bool:
    """Many exports leave out a purchase that did not happen. An average over the buyers would then hide lost ones."""
    filled, empty = values.drop_nulls(), count(values.null_count(), "empty cell")
    is_never_zero = is_amount(header) and not (filled == 0).any()
    if (filled == 1).all() or (is_never_zero and values.null_count() > len(filled)):
        notes.append(f"{header} has {empty} and no zeros, so empty is taken to mean none.")
        return True
    if is_never_zero:
        _refuse_uneven_gaps(header, values, variants)
    notes.append(
        f"{header} has {empty}, so it is averaged over the others. If empty means none, add `--empty-is-zero`."
    )
    return False


def _refuse_uneven_gaps(header: str, values: pl.Series, variants: pl.Series) -> None:
    """The two meanings of an empty cell would then give different answers."""
    cells = pl.DataFrame({"variant": variants.cast(pl.String), "empty": values.is_null()})
    shares = cells.group_by("variant").agg(pl.mean("empty"), rows=pl.len()).sort("variant")
    overall = values.null_count() / len(values)
    statistic = float(((shares["empty"] - overall) ** 2 * shares["rows"]).sum()) / (overall * (1 - overall))
    if chdtrc(len(shares) - 1, statistic) < _UNEVEN_P:
        each = listed(f"{percent(share)} of rows on {name}" for name, share, _ in shares.rows())
        raise UserError(
            f"{header} is empty in {each}, and is never 0. If empty means none, add --empty-is-zero. "
            "If it means unknown, remove those rows or that column."
        )


def _is_copied_to_each_row(header: str, values: pl.Series, users: pl.Series) -> bool:
    """A join copies a user's age or total to all their rows, and a sum of it would only count the rows."""
    rows = pl.DataFrame({"user": users, "value": values})
    each = (
        rows.group_by("user").agg(filled=pl.count("value"), distinct=pl.n_unique("value")).filter(pl.col("filled") > 1)
    )
    fewest_values = _MOST_PRICES if is_amount(header) else 1
    is_constant = len(each) >= _FEWEST_REPEATS and (each["distinct"] == 1).all()
    return is_constant and values.drop_nulls().n_unique() > fewest_values

"""The column that `--adjust-for` names, as the history that CUPED adjusts for."""

from datetime import timedelta

import polars as pl
from scipy.special import ndtr

from pipeline.compare.sheet import Sheet
from pipeline.errors import UserError
from reports.formats import number

_IMBALANCE_P = 0.0005
_FEWEST_USERS = 30  # per variant, below which the test of balance is unreliable


def read_covariate(sheet: Sheet, header: str) -> pl.DataFrame:
    """`user_id`, `value`, and a `time` before the test, for each user who has a value."""
    rows = sheet.rows.select("variant", user_id="unit", value=sheet.figures[header]).drop_nulls("value")
    users = rows.group_by("user_id", maintain_order=True).agg(pl.first("variant"), pl.mean("value"))
    _refuse_imbalance(users, header)
    return users.select("user_id", "value", time=pl.lit(sheet.rows["time"].min()) - timedelta(days=1))


def history_of(covariate: pl.DataFrame, *, is_conversion: bool) -> pl.DataFrame:
    """The earlier events of one metric. A conversion only sees whether there is one, so the higher values get it."""
    value = pl.col("value")
    if is_conversion:
        is_high = pl.when(value.median() < value.max()).then(value > value.median()).otherwise(value == value.max())
        return covariate.filter(is_high)
    return covariate.with_columns(value - value.min())


def _refuse_imbalance(users: pl.DataFrame, header: str) -> None:
    """Adjusting for something that the variant changed would hide part of its effect."""
    value = pl.col("value")
    # Ranks keep a few huge values from passing for an imbalance, or from hiding one.
    ranked = users.with_columns(score=(value.rank() - value.rank().mean()) / value.rank().std())
    size = pl.len().cast(pl.Float64)
    z = pl.mean("score") / (1 / size - 1 / len(users)).sqrt()
    found = ranked.group_by("variant").agg(pl.mean("value"), z=z, size=size).filter(pl.col("size") >= _FEWEST_USERS)
    if any(2 * ndtr(-abs(each)) * len(found) < _IMBALANCE_P for each in found["z"].fill_nan(0).fill_null(0)):
        means = ", ".join(f"{number(mean)} on {name}" for name, mean in sorted(found.select("variant", "value").rows()))
        raise UserError(
            f"{header} differs between the variants by more than chance: it averages {means}. --adjust-for needs a "
            "column that was known before users were split at random. Name another, or leave the option out."
        )

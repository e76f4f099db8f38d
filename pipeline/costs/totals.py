"""Costs of rows that add up the tokens of several calls, as those of a run or a trial do.

Some models charge more for a long prompt. A total below that length proves that every prompt was short. A larger total
does not show how long they were, so its cost is unknown, and only its bounds are known.
"""

from collections.abc import Mapping, Sequence

import polars as pl

from pipeline.costs.prices import PROMPT, PriceList, estimated_costs, with_estimates
from reports import formats

BOUNDS = ("least_usd", "most_usd")
IS_BOUNDED = pl.col("least_usd").is_not_null()
_MOST_NAMED = 4


def priced_totals(rows: pl.DataFrame, prices: PriceList) -> pl.DataFrame:
    """Fills `cost_usd` and adds `estimated_usd` as `with_prices` does. The `BOUNDS` are null unless they differ."""
    short, long = (estimated_costs(rows, prices, prompt) for prompt in (pl.lit(0), PROMPT))
    differs = (short != long).fill_null(False)
    return with_estimates(rows, short.zip_with(short == long, short.clear(1))).with_columns(
        least_usd=pl.when(differs).then(pl.min_horizontal(short, long)),
        most_usd=pl.when(differs).then(pl.max_horizontal(short, long)),
    )


def bounds_of_sum() -> list[pl.Expr]:
    """The `BOUNDS` of a group's costs together, if some have bounds. Costs that are wholly unknown are left out."""
    return [pl.when(IS_BOUNDED.any()).then(pl.coalesce(name, "cost_usd").sum()).alias(name) for name in BOUNDS]


def bounds_warning(bounds: Mapping[str, Sequence[float]], noun: str) -> str:
    """`bounds` has the least and the most for each subject, such as "3 runs". `noun` is what each row is."""

    def between(ends: Sequence[float]) -> str:
        return " and ".join(formats.number(end, formats.alike(ends, "usd")) for end in ends)

    costs = formats.some((f"between {between(ends)} for {subject}" for subject, ends in bounds.items()), _MOST_NAMED)
    return (
        f"The cost is {costs}, and counts as unknown. Long prompts cost more, and a {noun}’s total of tokens does not "
        f"show how long its prompts were. Log each {noun}’s cost or, if you know which price applies, give it to the "
        "model under `prices`, without `tiers`."
    )

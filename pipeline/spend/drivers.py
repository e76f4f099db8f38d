"""Why spend moved between two windows: volume, the mix of models, tokens per call, and price.

The four are changed in that order, each at the values that the earlier ones have reached, so they add up exactly.
"""

import polars as pl

from pipeline.costs.prices import PROMPT
from pipeline.spend.daily import SUCCEEDED
from reports.models.spend import SpendDrivers

_OUTPUT_PRICE_RATIO = 4  # an output token against a prompt token, for a model whose prices are not known
_ENOUGH_TOKENS = 0.9  # the share of a model's calls that must have tokens


def drivers_by_feature(before: pl.DataFrame, after: pl.DataFrame) -> dict[str, SpendDrivers]:
    feature = ["source", "feature"]
    models = _by_model(before).join(_by_model(after), on=[*feature, "model"], how="full", coalesce=True, suffix="_now")
    models = models.sort(*feature, "model").with_columns(pl.col("calls", "usd", "calls_now", "usd_now").fill_null(0))
    calls, usd, calls_now, usd_now = map(pl.col, ("calls", "usd", "calls_now", "usd_now"))

    def column(name: str, value: pl.Expr) -> pl.Expr:
        """Works it out once. Polars would repeat it wherever it is used."""
        nonlocal models
        models = models.with_columns(value.alias(name))
        return pl.col(name)

    all_before = column("all_before", calls.sum().over(feature))
    all_now = column("all_now", calls_now.sum().over(feature))
    # A new feature is all volume.
    at_new_volume = pl.when(all_before > 0).then(usd * all_now / all_before).otherwise(usd_now)
    # A new model is priced at the tokens of those that lost calls, so that a new name does not hide longer prompts.
    lost = (calls / all_before - calls_now / all_now).clip(0) * pl.col("prompt").is_not_null()

    def shrinkage(tokens: str) -> pl.Expr:
        earlier = ((lost * pl.col(tokens)).sum() / lost.sum()).over(feature)
        return pl.when(pl.col(f"{tokens}_now") > 0).then(earlier / pl.col(f"{tokens}_now")).otherwise(1.0)

    share_now = pl.col("output_share_now")
    at_old_tokens = (1 - share_now) * shrinkage("prompt") + share_now * shrinkage("output")
    of_new_model = usd_now * at_old_tokens.fill_nan(None).fill_null(1)
    at_new_mix = column("at_new_mix", pl.when(calls > 0).then(usd * calls_now / calls).otherwise(of_new_model))

    def growth(tokens: str) -> pl.Expr:
        old, new = pl.col(tokens), pl.col(f"{tokens}_now")
        return pl.when(old > 0).then(new / old).when(new == 0).then(1.0)

    output_share = pl.col("output_share")
    tokens_grew = (1 - output_share) * growth("prompt") + output_share * growth("output")
    at_new_tokens = pl.when(calls > 0).then(at_new_mix * tokens_grew).otherwise(usd_now)
    parts = models.select(
        "feature",
        volume=at_new_volume - usd,
        model_mix=at_new_mix - at_new_volume,
        tokens_per_call=at_new_tokens - at_new_mix,
        price=usd_now - at_new_tokens,
        not_split=pl.when(at_new_tokens.is_null()).then(usd_now - at_new_mix),
    )
    sums = parts.group_by("feature", maintain_order=True).agg(pl.all().sum().round(9))
    return {row.pop("feature"): SpendDrivers(**row) for row in sums.to_dicts()}


def _by_model(calls: pl.DataFrame) -> pl.DataFrame:
    """Of calls with a known cost. `prompt` and `output` are tokens per call, and null if too many calls lack them."""
    metered = (pl.col("calls") * pl.col("has_tokens")).sum()
    enough = metered >= _ENOUGH_TOKENS * pl.sum("calls")
    prompt, output = PROMPT.sum(), pl.sum("output_tokens")
    value = (pl.col("prompt_value") + pl.col("output_value")).sum()
    is_valued = pl.col("prompt_value").is_not_null().all() & pl.col("output_value").is_not_null().all() & (value > 0)
    guessed = _OUTPUT_PRICE_RATIO * output / (_OUTPUT_PRICE_RATIO * output + prompt)
    # A failed call that is logged with a cost of 0 did no work, and would pass for a cheap call.
    worked = pl.col("has_tokens") | (pl.col("usd") > 0) | SUCCEEDED
    return (
        calls.filter("has_cost", worked)
        .group_by("source", "feature", "model")
        .agg(
            pl.sum("calls", "usd"),
            prompt=pl.when(enough).then(prompt / metered),
            output=pl.when(enough).then(output / metered),
            output_share=pl.when(is_valued).then(pl.sum("output_value") / value).when(enough).then(guessed),
        )
    )

"""How many names a report can hold. More than this is nearly always an id mapped to the wrong column."""

import polars as pl

from pipeline.errors import UserError

# Variants and nodes are counted per period, so a feature never outgrows its limit just by living long.
LIMITS = {"feature": 1000, "variant": 100, "node": 1000, "name": 1000}


def refuse_too_many(column: str, count: int, feature: str | None = None) -> None:
    if count > LIMITS[column]:
        owner = "The events have" if column == "name" else "The requests have"
        owner = f"One period of feature {feature!r} has" if feature else owner
        raise UserError(
            f"{owner} {count:,} different values of `{column}`, and the limit is {LIMITS[column]:,}. "
            f"Check that `columns` maps `{column}` to a name rather than an id, or merge names with `values`."
        )


def past_a_limit(requests: pl.DataFrame) -> pl.DataFrame:
    """The `period`, `column` and `count` wherever a period has too many variants or nodes."""
    names = [name for name in ("variant", "node") if name in requests and requests[name].n_unique() > LIMITS[name]]
    counts = [
        requests.group_by("period")
        .agg(column=pl.lit(name), count=pl.col(name).n_unique())
        .filter(pl.col("count") > LIMITS[name])
        for name in names
    ]
    return pl.concat(counts) if counts else pl.DataFrame()

"""Long tables in which each run's rows lie together, so that they are found without a search or a join."""

import polars as pl


def spans_of(lengths: pl.Series) -> pl.DataFrame:
    """Where each of these stretches of rows starts and ends, if one follows another."""
    ends = lengths.cum_sum()
    return pl.DataFrame({"start": ends - lengths, "end": ends})


def rows_within(spans: pl.DataFrame) -> pl.DataFrame:
    """Each `row` from each start to its end, beside the span's other columns."""
    rows = pl.int_ranges("start", "end", dtype=pl.UInt32)
    return spans.with_columns(row=rows).drop("start", "end").explode("row", empty_as_null=False)

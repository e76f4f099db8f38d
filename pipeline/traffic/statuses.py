"""What a request with no status means. That depends on the other requests of its feature and period."""

import polars as pl

from pipeline.traffic.metrics import REQUESTS


def logs_only_failures(sums: pl.DataFrame) -> bool:
    """Whether some requests have a status and none is `ok`. Those without one then succeeded.

    Otherwise a request with no status is left out of error rates: with none at all, errors are not measured.
    """
    statuses = sums["status"].drop_nulls()
    return len(statuses) > 0 and not (statuses == "ok").any()


def with_implied_statuses(sums: pl.DataFrame, whole: pl.DataFrame) -> pl.DataFrame:
    """`whole` has the sums of the period that `sums` are from."""
    return sums.with_columns(pl.col("status").fill_null("ok")) if logs_only_failures(whole) else sums


def requests_where(condition: pl.Expr) -> pl.Expr:
    """For sums by status: each row's requests, if it meets the condition."""
    return pl.col(REQUESTS.amounts) * condition.fill_null(False)

"""What the status of a card's run means."""

import polars as pl

STOPS = ("blocked", "failed", "no_result", "gave_up")
OUTCOMES = (*STOPS, "succeeded", "unfinished", "waiting_on_forge", "not_started")
NEVER_STARTED = ("queued", "not_started")
EXPECTED = (*OUTCOMES, "queued", "running", "stopped", "timed_out", "lost")


def unexpected_statuses(runs: pl.DataFrame) -> dict[str, int]:
    """Counts the experiment runs of each status that is not known, commonest first. Such a run has no outcome."""
    status = pl.col("status").cast(pl.String)
    odd = runs.drop_nulls(["card_id", "experiment"]).filter(~status.is_in(EXPECTED))
    return dict(odd.group_by(status).len().sort("len", "status", descending=[True, False]).iter_rows())

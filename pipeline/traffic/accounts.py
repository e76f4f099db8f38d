"""Whether the log shows that accounts were assigned, although the project file does not say so."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from pipeline.store.cache import Cache
from pipeline.traffic.arrays import NO_KEY
from pipeline.traffic.cache import CacheNamespace, decode, encode
from pipeline.traffic.daily.blocks import Block, UserBucket
from pipeline.traffic.exposures.rows import UserAccounts, read_blocks
from pipeline.traffic.feature_logs import FeatureLogs, PeriodLogs
from pipeline.traffic.plan import UnitKind

_SAMPLE_ROWS = 2_000_000
_USERS_PER_ACCOUNT = 10
_BEYOND_CHANCE = 5  # standard errors
_LEAST_CORRELATION = 0.5  # between the variants of two users of one account


def unit_of_test(logs: FeatureLogs, steps: Sequence[PeriodLogs], entries: CacheNamespace | None = None) -> UnitKind:
    """`entries` keeps the answer for the next run."""
    calls = logs.calls_with_accounts(steps)
    if logs.feature.unit != "user" or not (calls or any(step.has_accounts for step in steps)):
        return logs.feature.unit
    blocks = [[day.block for day in step.days.values()] for step in steps]
    were_assigned = partial(accounts_were_assigned, blocks, calls, logs.project_logs.aggregates.cache)
    if entries is None:
        return "account" if were_assigned() else "user"
    if not entries.holds(entry := entries.entry("accounts", blocks, calls)):
        entries.put(entry, encode(were_assigned()))
    return "account" if decode(entries.cache.get(entry), bool) else "user"


def accounts_were_assigned(steps: Sequence[Sequence[Block]], calls: Sequence[Block], cache: Cache) -> bool:
    """From the assignments of each step of a test. A long log is judged on a sample of its users."""
    sample = UserBucket(0, 1 + sum(block.rows for blocks in steps for block in blocks) // _SAMPLE_ROWS)
    accounts = UserAccounts.read(calls, cache, sample)
    frames = [
        pl.DataFrame({"user": rows["user"], "account": accounts.of(rows)}).with_columns(
            rows.block.names("variant", rows["variant"]), step=step
        )
        for step, blocks in enumerate(steps)
        for block in blocks
        for rows in read_blocks([block], cache, sample)
    ]
    if not frames:
        return False
    users = pl.concat(frames).drop_nulls().filter(pl.col("user") != NO_KEY, pl.col("account") != NO_KEY)
    firsts = users.unique("user", keep="first", maintain_order=True)
    # One huge account must not outweigh all the others.
    firsts = firsts.sort("user").filter(pl.int_range(pl.len()).over("account") < _USERS_PER_ACCOUNT)
    sums = np.sum([(0.0, 0.0, 0.0), *map(_agreement, firsts.partition_by("step"))], axis=0)
    agreement, if_shared, variance = sums
    return bool(agreement > _BEYOND_CHANCE * np.sqrt(variance) and agreement > _LEAST_CORRELATION * if_shared)


def _agreement(users: pl.DataFrame) -> tuple[float, float, float]:
    """Over all pairs of users of one account, the sum of the products of their centred variants.

    It comes with its mean if accounts were assigned, and its variance if users were. Its mean is then zero.
    """
    of_variant = users.with_columns(share=pl.len().over("variant") / len(users), size=pl.len().over("account"))
    share, size = of_variant["share"].to_numpy(), of_variant["size"].to_numpy() - 1.0
    alike = of_variant.select(pl.len().over("account", "variant")).to_series().to_numpy() - 1.0
    pairs, square, cube = size.sum() / 2, share.mean(), (share**2).mean()
    agreement = alike.sum() / 2 - (share * size).sum() + pairs * square
    return agreement, pairs * (1 - square), max(pairs * (square - 2 * cube + square**2), 0)

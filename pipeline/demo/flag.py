"""A flag that is ramped up over a feature whose log names no variant, with a judge's scores and some labels.

Times are in days before the end, so each is negative.
"""

import numpy as np
import polars as pl

FLAG, FEATURE = "concise-drafts", "reply-drafts"
RAMP = {-24: 0.05, -20: 0.25, -13: 0.5}  # the share of users on the new prompt, from each day on
SENT_FACTOR = 1.15  # how much more often its drafts are sent
GOOD_DRAFTS = {"current": 0.7, "concise": 0.74}
_FLATTERY = {"current": 0.1, "concise": 0.35}  # the share of bad drafts that the judge passes
_USERS, _DRAFTS, _DAYS = 12_000, 50_000, 38
_MINUTE = 1 / 1440


def flag_tables(rng: np.random.Generator) -> dict[str, pl.DataFrame]:
    drafts = _drafts(rng)
    in_test = drafts.filter(pl.col("step") > 0).unique(["user_id", "step"], keep="first", maintain_order=True)
    routing = [
        {
            "time": float(day),
            "feature": FLAG,
            "variant": name,
            "weight": round(100 * weight),
            "origin": name == "current",
        }
        for day, share in RAMP.items()
        for name, weight in (("current", 1 - share), ("concise", share))
    ]
    return {
        "requests": _requests(drafts, rng),
        "exposures": in_test.select("time", "user_id", "variant", feature=pl.lit(FLAG)),
        "events": _events(drafts, rng),
        "routing": pl.DataFrame(routing),
    }


def _drafts(rng: np.random.Generator) -> pl.DataFrame:
    """As flag tools do, a user gets the new prompt once the share passes a number that is drawn for them once."""
    draw, habit, appetite = rng.random(_USERS), rng.beta(3, 5, _USERS), rng.gamma(1.5, 1, _USERS)
    user = rng.choice(_USERS, _DRAFTS, p=appetite / appetite.sum())
    time = np.sort(rng.uniform(-_DAYS, -10 * _MINUTE, _DRAFTS))
    step = np.searchsorted(list(RAMP), time, side="right")
    is_on = draw[user] < np.array([0, *RAMP.values()])[step]
    is_good = rng.random(_DRAFTS) < np.where(is_on, GOOD_DRAFTS["concise"], GOOD_DRAFTS["current"])
    columns = {
        "time": time,
        "step": step,
        "request_id": [f"draft-{number}" for number in range(_DRAFTS)],
        "user_id": [f"agent-{number:05}" for number in user],
        "variant": np.where(is_on, "concise", "current"),
        "sent": rng.random(_DRAFTS) < habit[user] * np.where(is_on, SENT_FACTOR, 1),
        "label": is_good,
        "judge": is_good | (rng.random(_DRAFTS) < np.where(is_on, _FLATTERY["concise"], _FLATTERY["current"])),
    }
    return pl.DataFrame(columns)


def _requests(drafts: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    length = np.where(drafts["variant"] == "concise", 0.6, 1) * rng.lognormal(0, 0.3, len(drafts))
    return drafts.select("time", "request_id", "user_id").with_columns(
        feature=pl.lit(FEATURE),
        model=pl.lit("atlas-large"),
        status=np.where(rng.random(len(drafts)) < 0.004, 500, 200),
        latency_ms=(400 + 2200 * length).round(),
        input_tokens=rng.lognormal(7, 0.3, len(drafts)).astype(int),
        output_tokens=(450 * length).astype(int),
    )


def _events(drafts: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    sent = drafts.filter("sent").select(pl.col("time") + _MINUTE, "user_id", name=pl.lit("draft_sent"))
    # The judge scores a sample hours later, and a sample of those gets a label after that.
    judged = drafts.filter(rng.random(len(drafts)) < 0.4)
    scores = [
        rows.select(pl.col("time") + delay, "request_id", name=pl.lit(name), value=pl.col(name).cast(pl.Int8))
        for name, rows, delay in (("judge", judged, 0.2), ("label", judged.filter(rng.random(len(judged)) < 0.2), 0.5))
    ]
    return pl.concat([sent, *scores], how="diagonal").filter(pl.col("time") < 0).sort("time")

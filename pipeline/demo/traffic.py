"""Three features' requests, events and splits. Times are in days before the end, so each is negative."""

from dataclasses import asdict, dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Variant:
    """The truth. Each factor multiplies what the current variant does."""

    model: str = "atlas-medium"
    success: float = 1
    escalations: float = 1
    latency: float = 1
    length: float = 1
    rating: float = 4.0
    error_rate: float = 0.008
    lost_users: float = 0  # the share that never reaches the logs


@dataclass(frozen=True)
class Story:
    users: int
    visits_per_day: float
    variants: dict[str, Variant]
    splits: dict[int, dict[str, int]]  # by day; the first variant is the origin
    success_event: str
    nodes: dict[str, tuple[float, int, int, int]]
    is_conversation: bool = False
    regression: tuple[int, str, int] | None = None  # from this day on, this node's prompts are so many times longer


# A step of a visit: the share of visits that take it, and its typical milliseconds, input tokens and output tokens.
_CHAT_NODES = {"classify": (1, 350, 400, 20), "look-up": (0.6, 700, 1500, 90), "answer": (1, 1800, 2200, 380)}
_SEARCH_NODES = {"summarise": (1.0, 900, 1800, 140)}
_TRIAGE_NODES = {"route": (1.0, 300, 500, 10), "draft-reply": (0.8, 1500, 2400, 200)}

STORIES = {
    "support-chat": Story(
        users=20_000,
        visits_per_day=0.08,
        variants={
            "current": Variant(),
            "small-model": Variant("atlas-small", success=0.7, escalations=2, latency=0.6, rating=3.5, error_rate=0.07),
            "short-prompt": Variant(success=1.16, escalations=0.85, latency=0.85, length=0.7, rating=4.1),
            "large-model": Variant("atlas-large", success=1.22, escalations=0.7, latency=1.4, rating=4.25),
        },
        splits={
            -56: {"current": 100},
            -42: {"current": 80, "small-model": 20},
            -35: {"current": 100},
            -21: {"current": 40, "short-prompt": 30, "large-model": 30},
        },
        success_event="resolved",
        nodes=_CHAT_NODES,
        is_conversation=True,
    ),
    # The new client crashes for some users before it logs anything, which breaks the split.
    "search-summary": Story(
        users=9_000,
        visits_per_day=0.15,
        variants={"current": Variant(), "streaming": Variant(latency=0.8, lost_users=0.18)},
        splits={-12: {"current": 50, "streaming": 50}},
        success_event="click",
        nodes=_SEARCH_NODES,
    ),
    # Its test is over and decided. A later release began to put a ticket's history into one prompt, which Spend finds.
    "ticket-triage": Story(
        users=2_500,
        visits_per_day=0.12,
        variants={"current": Variant(), "lean-prompt": Variant(success=1.25, length=0.5)},
        splits={-63: {"current": 50, "lean-prompt": 50}, -35: {"lean-prompt": 100}},
        success_event="reply_sent",
        nodes=_TRIAGE_NODES,
        regression=(-6, "draft-reply", 4),
    ),
}
_SECOND = 1 / 86_400


def traffic_tables(feature: str, rng: np.random.Generator) -> dict[str, pl.DataFrame]:
    story = STORIES[feature]
    visits = _visits(story, rng)
    routing = [
        {"time": float(day), "feature": feature, "variant": name, "weight": weight, "origin": place == 0}
        for day, weights in story.splits.items()
        for place, (name, weight) in enumerate(weights.items())
    ]
    return {
        "requests": _requests(feature, story, visits, rng),
        "events": _events(story, visits, rng),
        "routing": pl.DataFrame(routing),
    }


def _visits(story: Story, rng: np.random.Generator) -> pl.DataFrame:
    """A row per visit, with the traits of its user and the truth of its variant."""
    size = story.users
    users = pl.DataFrame(
        {
            "user_id": [f"qa-{number}" if number < 5 else f"user-{number:05}" for number in range(size)],
            "segment.plan": rng.choice(["free", "team", "enterprise"], size, p=[0.6, 0.3, 0.1]),
            "segment.platform": rng.choice(["web", "mobile"], size, p=[0.65, 0.35]),
            "appetite": rng.gamma(1.5, 1 / 1.5, size),
            "ease": 0.8 * rng.beta(0.9, 0.9, size),
        }
    )
    periods = []
    for (start, weights), end in zip(story.splits.items(), [*list(story.splits)[1:], 0], strict=True):
        shares = np.array(list(weights.values())) / sum(weights.values())
        assigned = users.with_columns(variant=rng.choice(list(weights), size, p=shares), luck=rng.random(size))
        counts = rng.poisson(users["appetite"].to_numpy() * story.visits_per_day * (end - start))
        visits = assigned[np.repeat(np.arange(size), counts)]
        # A visit and all that follows from it end before the period does.
        periods.append(visits.with_columns(time=rng.uniform(start, end - 300 * _SECOND, len(visits)), period=start))
    truths = pl.DataFrame([{"variant": name, **asdict(variant)} for name, variant in story.variants.items()])
    visits = pl.concat(periods).join(truths, on="variant", maintain_order="left")
    return visits.filter(pl.col("luck") >= pl.col("lost_users")).sort("time").with_row_index("visit")


def _requests(feature: str, story: Story, visits: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    steps = []
    for step, (node, (share, milliseconds, tokens_in, tokens_out)) in enumerate(story.nodes.items()):
        calls = visits.filter(rng.random(len(visits)) < share)
        noise = [pl.Series(rng.lognormal(0, 0.4, len(calls))) for _ in range(3)]
        steps.append(
            calls.with_columns(
                time=pl.col("time") + 2 * step * _SECOND,
                feature=pl.lit(feature),
                request_id=pl.format(f"{feature}-{{}}-{step}", "visit"),
                run_id=pl.format("chat-{}", "visit") if story.is_conversation else pl.lit(None, pl.String),
                node=pl.lit(node),
                latency_ms=(pl.col("latency") * noise[0] * milliseconds).round(),
                input_tokens=(pl.col("length") * noise[1] * tokens_in).cast(pl.Int64),
                output_tokens=(pl.col("length") * noise[2] * tokens_out).cast(pl.Int64),
            )
        )
    planned = pl.concat(steps)
    if story.regression:
        since, where, factor = story.regression
        is_longer = (pl.col("time") >= since) & (pl.col("node") == where)
        planned = planned.with_columns(pl.col("input_tokens") * pl.when(is_longer).then(factor).otherwise(1))
    first = _attempt(planned, 1, rng)
    is_retried = (first["status"] != "ok") & pl.Series(rng.random(len(first)) < 0.5)
    second = _attempt(planned.filter(is_retried).with_columns(pl.col("time") + 3 * _SECOND), 2, rng)
    return pl.concat([first, second]).sort("time", "request_id")


def _attempt(calls: pl.DataFrame, attempt: int, rng: np.random.Generator) -> pl.DataFrame:
    roll, errors = pl.lit(pl.Series(rng.random(len(calls)))), pl.col("error_rate")
    status = (
        pl.when(roll < 0.7 * errors)
        .then(pl.lit("provider_error"))
        .when(roll < errors)
        .then(pl.lit("timeout"))
        .when(roll > 0.995)
        .then(pl.lit("rate_limited"))
        .otherwise(pl.lit("ok"))
    )
    return calls.select(
        *("time", "feature", "variant", "request_id", "node", "user_id", "run_id", "model", "latency_ms"),
        pl.col("input_tokens", "output_tokens") * (status == "ok"),
        pl.col("^segment.*$"),
        attempt=attempt,
        status=status,
    )


def _events(story: Story, visits: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    def sent(name: str, among: pl.DataFrame, chance: pl.Expr | float, value: pl.Expr | None = None) -> pl.DataFrame:
        happened = among.filter(pl.lit(pl.Series(rng.random(len(among)))) < chance)
        return happened.select(
            "visit",
            "user_id",
            time=pl.col("time") + pl.Series(rng.uniform(20, 280, len(happened))) * _SECOND,
            event=pl.lit(name),
            value=(pl.lit(None) if value is None else value).cast(pl.Float64),
        )

    # One draw per user and period, so that a factor is exactly the true change of the conversion rate.
    firsts = visits.unique(["user_id", "period"], keep="first", maintain_order=True)
    successes = sent(story.success_event, firsts, pl.col("ease") * pl.col("success"))
    # Those users succeed on their later visits too, or the daily rate would sink as a period goes on.
    served_well = firsts.join(successes, on="visit", how="semi")
    later = visits.join(served_well, on=["user_id", "period"], how="semi").join(firsts, on="visit", how="anti")
    again = later.select("visit", "user_id", pl.col("time") + 90 * _SECOND, event=pl.lit(story.success_event))
    events = [successes, again]
    if story.is_conversation:
        rated = visits.with_columns(stars=1 + rng.binomial(4, (visits["rating"].to_numpy() - 1) / 4))
        priced = visits.with_columns(price=rng.lognormal(3.2, 0.7, len(visits)).round(2))
        events += [
            sent("rating", rated, 0.3, pl.col("stars")),
            sent("escalated", visits, 0.15 * pl.col("escalations")),
            sent("upgrade", priced, 0.025, pl.col("price")),
            sent("refund", priced, 0.003, pl.col("price")),
        ]
    return pl.concat(events, how="diagonal").drop("visit").sort("time", "user_id")

"""The input tables: their columns, and what makes two rows the same row."""

from dataclasses import dataclass
from typing import Literal

# id and text are free text; name is text from a small set; word is a name spelled in snake_case.
Kind = Literal["time", "id", "text", "name", "word", "amount", "number", "count", "flag"]

TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
# What a call or a run used. The last is the part of cache_write_tokens that is kept for an hour.
USAGE = ("cost_usd", *TOKENS, "cache_write_1h_tokens")
AUDIO_TOKENS = ("input_audio_tokens", "output_audio_tokens")  # the parts of a request's input and output that are sound
# A run or a row of usage that the store adds up from single calls keeps them in this column, to be priced one by one.
CALLS = "calls"
ERROR_STATUSES = ("provider_error", "timeout", "connection_error", "internal_error")
REQUEST_STATUSES = ("ok", *ERROR_STATUSES, "rate_limited", "bad_request", "auth_error", "billing_error", "cancelled")
CARD_EVENT_KINDS = ("created", "moved", "fix_requested", "pr_opened", "pr_merged")
# Why a call that is no user's traffic was made. Such a call counts in Spend, and in no test.
PURPOSES = ("health_check", "shadow", "internal", "refused")
SEGMENT = "segment."
# A further column of requests or events that a metric names is stored under one of these prefixes, by how it is used.
NUMBER, TEXT = "number.", "text."
# A tool's reader puts under this prefix what ties a row to rows in other files, such as a span's parent.
LINK = "link."


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    columns: dict[str, Kind]
    required: tuple[str, ...]
    key: tuple[str, ...]
    families: tuple[str, ...] = ()  # prefixes under which a source may bring columns of its own
    one_required: tuple[str, ...] = ()  # a row needs at least one of these

    @property
    def timed(self) -> bool:
        return "time" in self.columns


_USAGE: dict[str, Kind] = {name: "amount" if name == "cost_usd" else "count" for name in USAGE}

TABLES = {
    table.name: table
    for table in (
        Table(
            "requests",
            "Each attempt at a model call.",
            {
                "time": "time",
                "feature": "name",
                "variant": "name",
                "request_id": "id",
                "attempt": "count",
                "node": "name",
                "user_id": "id",
                "account_id": "id",
                "run_id": "id",
                "model": "name",
                "provider": "name",
                "service_tier": "word",
                "status": "word",
                "purpose": "word",
                "retries": "count",  # earlier attempts and fallbacks that have no row of their own
                "latency_ms": "amount",
                **_USAGE,
                **dict.fromkeys(AUDIO_TOKENS, "count"),
            },
            required=("time", "feature"),
            key=("request_id", "attempt"),
            families=(SEGMENT,),
        ),
        Table(
            "events",
            "What users did, and the scores that requests and runs were given.",
            {
                "time": "time",
                "user_id": "id",
                "name": "name",
                "event_id": "id",
                "value": "number",
                "request_id": "id",
                "run_id": "id",
                "feature": "name",
            },
            required=("time", "name"),
            key=("event_id",),
            one_required=("user_id", "request_id", "run_id"),
        ),
        Table(
            "exposures",
            "Each time that a flag tool gave a user a variant.",
            {"time": "time", "feature": "name", "variant": "name", "user_id": "id", "account_id": "id"},
            required=("time", "feature", "variant", "user_id"),
            key=(),
            families=(SEGMENT,),
        ),
        Table(
            "routing",
            "Each saved split of a feature or an experiment between its variants.",
            {
                "time": "time",
                "feature": "text",
                "variant": "text",
                "weight": "amount",
                "origin": "flag",
                "restart": "flag",
            },
            required=("time", "feature", "variant", "weight"),
            key=("feature", "time", "variant"),
        ),
        Table(
            "runs",
            "Each run of an agent or a simulation.",
            {
                "run_id": "id",
                "time": "time",
                "status": "word",
                "started": "flag",
                "card_id": "id",
                "column": "word",
                "experiment": "text",
                "variant": "text",
                "switched_from": "text",
                "model": "text",
                **_USAGE,
                "scenario_name": "text",
                "provider": "text",
                "service_tier": "word",
                "duration_seconds": "amount",
                "total_messages": "count",
                "current_round": "count",
                "derivation_type": "word",
            },
            required=("run_id", "time"),
            key=("run_id",),
            families=("knob.", "label.", "metric.", "lineage."),
        ),
        Table(
            "usage",
            "What each run spent on each model.",
            {"run_id": "id", "model": "text", "service_tier": "word", **_USAGE},
            required=("run_id", "model"),
            key=("run_id", "model"),
        ),
        Table(
            "cards",
            "The cards of the board, as they stand now.",
            {"card_id": "id", "column": "word", "title": "text", "url": "text"},
            required=("card_id", "column"),
            key=("card_id",),
        ),
        Table(
            "card_events",
            "The history of the board.",
            {"card_id": "id", "time": "time", "kind": "word", "reason": "word", "event_id": "id"},
            required=("card_id", "time", "kind"),
            key=("event_id",),
        ),
        Table(
            "pins",
            "The variant to which an experiment assigned each card.",
            {"card_id": "id", "experiment": "text", "variant": "text"},
            required=("card_id", "experiment", "variant"),
            key=("card_id", "experiment"),
        ),
        Table(
            "trials",
            "Each attempt of a variant at a task of an evaluation.",
            {
                "time": "time",
                "evaluation": "name",
                "variant": "name",
                "task_id": "id",
                "attempt": "count",
                "score": "number",
                "group": "name",
                "status": "word",
                "model": "name",
                "service_tier": "word",
                "latency_ms": "amount",
                **_USAGE,
            },
            required=("time", "evaluation", "variant", "task_id"),
            key=("evaluation", "variant", "task_id", "attempt"),
            families=("metric.",),
        ),
    )
}

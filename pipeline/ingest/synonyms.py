"""What other people call our columns. It only ever leads to a suggestion or a draft, never to a silent guess."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from pipeline.config.spelling import snake_case
from pipeline.tables import Table

_EVERYWHERE = {
    "time": "timestamp ts started_at start_time occurred_at event_time created_at created datetime date_time "
    "logged_at changed_at date day",
    "feature": "feature_name feature_key use_case experiment experiment_name experiment_id flag flag_key "
    "feature_flag gate",
    "variant": "variant_name variant_id variation variation_id arm treatment group bucket prompt_version",
    "request_id": "req_id call_id generation_id completion_id",
    "attempt": "attempt_number try",
    "node": "node_name step stage",
    "user_id": "user uid distinct_id end_user customer_id visitor_id device_id anonymous_id customer",
    "account_id": "org_id organization_id organisation_id tenant_id workspace_id company_id",
    "run_id": "trace_id run job_id",
    "model": "model_name model_id llm",
    "status": "status_code http_status outcome state",
    "latency_ms": "duration_ms elapsed_ms response_time_ms response_ms",
    "cost_usd": "cost total_cost_usd total_cost usd response_cost",
    "input_tokens": "prompt_tokens tokens_in",
    "output_tokens": "completion_tokens tokens_out",
    "cache_read_tokens": "cache_read_input_tokens",
    "cache_write_tokens": "cache_creation_input_tokens",
    "name": "event event_name event_type action",
    "event_id": "uuid insert_id message_id",
    "value": "amount revenue price",
    "weight": "share percent percentage ratio traffic allocation",
    "origin": "is_origin is_control baseline",
    "card_id": "card ticket_id ticket issue_id issue task_id",
    "column": "lane list board_column",
    "experiment": "experiment_name experiment_id",
    "kind": "type event_type event action",
    "title": "summary",
    "url": "link html_url",
    "duration_seconds": "duration_s elapsed_seconds",
    "evaluation": "eval eval_name benchmark suite dataset",
    "task_id": "task task_name instance_id problem_id problem question_id doc_id sample_id case_id test_id item_id",
    "score": "resolved is_resolved solved passed pass correct is_correct success reward accuracy acc",
    "scenario_name": "scenario",
}
_BY_TABLE = {
    ("requests", "request_id"): "id",
    ("events", "event_id"): "id",
    ("trials", "variant"): "agent prompt_name model_name model",
    ("trials", "attempt"): "epoch trial repeat",
    ("trials", "group"): "repo repository category subject",
    ("events", "value"): "score",
    ("runs", "run_id"): "id",
    ("cards", "card_id"): "id key",
    ("cards", "column"): "status state",
}


def same_columns(table: Table, ours: str, header: Sequence[str]) -> list[str]:
    """The headers or dotted paths that usually mean one of our columns, the surest first."""
    words = [ours, *_EVERYWHERE.get(ours, "").split(), *_BY_TABLE.get((table.name, ours), "").split()]
    if table.name == "trials" and ours == "variant":
        words.remove("group")  # It is a column of its own there.
    whole = [name for word in words for name in header if _letters(name) == _letters(word)]
    telling = [word for word in words if word not in ("id", "name", "type", "key")]
    inner = [name for word in telling for name in header if _letters(name.rpartition(".")[2]) == _letters(word)]
    return list(dict.fromkeys(whole + inner))


def likely_columns(table: Table, ours: str, header: Sequence[str]) -> list[str]:
    """Up to three headers to offer for a column that is missing."""
    spelled = {snake_case(name): name for name in header}
    near = [spelled[name] for name in get_close_matches(ours, spelled)]
    return list(dict.fromkeys(name.strip() for name in same_columns(table, ours, header) + near))[:3]


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())

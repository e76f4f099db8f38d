"""Inspect's evaluation logs: each is a run with its usage, and each of its samples is a trial."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

import polars as pl
import xxhash

from pipeline.ingest.batch import Chunk, SourceFile
from pipeline.ingest.cells import cell_text, flattened
from pipeline.ingest.mapping import Mapping
from pipeline.ingest.records import frame_of
from pipeline.ingest.run_lists import number
from pipeline.ingest.tools import calls
from pipeline.ingest.tools.choices import Choices, Extract
from pipeline.ingest.tools.fields import RECORDS_SAMPLED, first_of, offered, reach
from pipeline.ingest.tools.inspect_log import Log, LogSample, Usage, read_log
from pipeline.ingest.tools.inspect_scores import run_metrics, sample_scores, samples_of, unreadable_scores
from pipeline.ingest.tools.notes import Note
from pipeline.ingest.tools.usage import tokens
from pipeline.store.linking import columns as link

# What Inspect keeps beside the logs.
MANIFESTS = ("logs.json", "listing.json", "eval-set.json")

_COUNTS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "read": "input_tokens_cache_read",
    "write": "input_tokens_cache_write",
    "reasoning": "reasoning_tokens",
    "total": "total_tokens",
}
_PRIVATE = re.compile("key|token|secret|password|auth|header|url", re.IGNORECASE)
_WORD = re.compile(r"[A-Za-z0-9_./+-]{1,40}")
# Settings that say how to reach a model, and leave its answers as they are.
_OPERATIONAL = re.compile(r"retries|timeout|connections|cache|batch|^seed$")


def read(file: SourceFile) -> Iterator[Chunk]:
    if file.name.rpartition("/")[2] in MANIFESTS:
        return
    table = file.table.name
    log, header = read_log(file, with_samples=table != "usage")
    samples = samples_of(log)
    if table == "usage":
        rows, notes = _usage(log, list(log.stats.model_usage))
    else:
        rows, notes = _trials(log, samples, file.mapping) if table == "trials" else _run(log, samples)
    if unreadable := unreadable_scores(samples):
        notes.append(
            Note("samples with a score that is no number", pl.int_range(unreadable, eager=True), is_warning=True)
        )
    own = [{"metadata": sample.metadata} for sample in samples] if table == "trials" else [{}] * rows.height
    described = {key: header["eval"].get(key) for key in ("tags", "metadata", "task_args")}
    paths = offered([described, *own[:RECORDS_SAMPLED]])
    choices = Choices(file.mapping, file.name)
    extract = Extract(rows.with_columns(_links(log)), None, partial(_reach, header, own), paths, notes)
    yield choices.applied(Chunk(rows), extract) if rows.height else Chunk(pl.DataFrame(), mapped=True)
    choices.check()


def _reach(header: dict[str, Any], own: list[dict[str, Any]], path: str) -> pl.Series:
    """A sample's metadata comes before its log's."""
    head = path.partition(".")[0]
    of_log = first_of(*(reach(frame_of([{head: place.get(head)}]), path) for place in (header, header["eval"])))
    return first_of(reach(frame_of(own, head.__eq__), path), of_log.new_from_index(0, len(own)))


def _run_id(log: Log) -> str:
    """Inspect's own `run_id` is shared by every task and model of one command."""
    return log.eval.eval_id or f"{log.eval.run_id}-{log.eval.task_id}"


def _links(log: Log) -> list[pl.Expr]:
    spec, created = log.eval, _moment(log.eval.created)
    task = f"{spec.task_id or _run_id(log)}/{spec.task}/{spec.model}"
    return [
        pl.lit(calls.link_key(pl.Series([task])).item(), pl.UInt64).alias(link.TASK),
        pl.lit(calls.link_key(pl.Series([_run_id(log)])).item(), pl.UInt64).alias(link.LOG),
        pl.lit(int(created.timestamp()) if created else 0, pl.Int64).alias(link.CREATED),
        pl.lit(log.status == "success" and not log.invalidated).alias(link.FINISHED),
    ]


def _run(log: Log, samples: list[LogSample]) -> tuple[pl.DataFrame, list[Note]]:
    spec, start, end = log.eval, _moment(log.stats.started_at), _moment(log.stats.completed_at)
    counts = {name: spec.config[name] for name in ("epochs", "limit") if spec.config.get(name) is not None}
    given = flattened(_settings(log) | spec.task_args)
    run = {
        "time": spec.created,
        "status": log.status,
        "scenario_name": spec.task,
        "variant": spec.model,
        "provider": spec.model.partition("/")[0],
        "duration_seconds": (end - start).total_seconds() if start and end else None,
        "labels": spec.tags,
        "knobs": counts | {name: value for name, value in given if name == "solver" or _can_be_published(name, value)},
        "metrics": run_metrics(log, samples),
    }
    rows, notes = _usage(log, [spec.model])
    return rows.hstack(frame_of([run])), notes


def _usage(log: Log, models: list[str]) -> tuple[pl.DataFrame, list[Note]]:
    spent, notes = _spent([log.stats.model_usage.get(model) for model in models])
    names = {"model": models, "service_tier": [_service_tier(log, model) for model in models]}
    return spent.with_columns(*pl.DataFrame(names, dict.fromkeys(names, pl.String)), run_id=pl.lit(_run_id(log))), notes


def _service_tier(log: Log, model: str) -> str | None:
    """Calls that were sent in batches, or at another tier, do not cost the list price."""
    if _settings(log).get("batch"):
        return "batch"
    tier = log.eval.model_args.get("service_tier")
    return tier if model == log.eval.model and isinstance(tier, str) else None


def _trials(log: Log, samples: list[LogSample], mapping: Mapping) -> tuple[pl.DataFrame, list[Note]]:
    spec, scores = log.eval, sample_scores(log, samples)
    spent, notes = _spent([sample.model_usage.get(spec.model) for sample in samples])
    trials = [
        {
            "time": sample.started_at or spec.created,
            "task_id": sample.id,
            "attempt": sample.epoch or 1,
            "status": "error" if sample.errored else "ok",
            "latency_ms": None if sample.total_time is None else sample.total_time * 1000,
        }
        for sample in samples
    ]
    # What the source names as the variant or the evaluation tells logs apart already.
    named = " ".join(mapping.renamed.get(ours, "") for ours in ("variant", "evaluation"))
    arguments = {name: value for name, value in spec.task_args.items() if f"task_args.{name}" not in named}
    settings = {name: value for name, value in _settings(log).items() if not _OPERATIONAL.search(name)}
    is_named = {ours: ours in mapping.renamed or ours in mapping.constants for ours in ("variant", "evaluation")}
    return spent.with_columns(
        *frame_of(trials),
        *(pl.Series(f"metric.{name}", values, pl.Float64) for name, values in scores.items()),
        pl.lit(None if is_named["evaluation"] else _described(arguments), pl.String).alias(link.ARGUMENTS),
        pl.lit(None if is_named["variant"] else _described(settings), pl.String).alias(link.SETTINGS),
        score=pl.Series(next(iter(scores.values()), [None] * len(samples)), dtype=pl.Float64),
        evaluation=pl.lit(spec.task),
        variant=pl.lit(spec.model),
        model=pl.lit(spec.model),
        service_tier=pl.lit(_service_tier(log, spec.model), pl.String),
    ), notes


def _spent(usages: list[Usage | None]) -> tuple[pl.DataFrame, list[Note]]:
    def column(name: str, dtype: type[pl.DataType]) -> pl.Series:
        return pl.Series([getattr(usage, name, None) for usage in usages], dtype=dtype)

    found = tokens({ours: column(theirs, pl.Int64) for ours, theirs in _COUNTS.items()})
    spent = pl.DataFrame(found.columns | {"cost_usd": column("total_cost", pl.Float64).replace(0, None)})
    return spent, found.notes(pl.int_range(len(usages), eager=True))


def _moment(text: str | None) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _settings(log: Log) -> dict[str, Any]:
    solvers = "+".join(str(step.get("solver")) for step in log.plan.steps)
    return ({"solver": solvers} if solvers else {}) | log.eval.model_generate_config | log.plan.config


def _described(settings: dict[str, Any]) -> str | None:
    """Such as `shots=5, style=terse`. A value that cannot be published is told from others by a short digest."""
    shown = {
        name: cell_text(value) if _can_be_published(name, value) else _digest(value)
        for name, value in sorted(flattened(settings))
        if value is not None and not (isinstance(value, str | list) and _PRIVATE.search(name))
    }
    text = ", ".join(f"{name}={value}" for name, value in shown.items())
    return (text if len(text) < 200 else _digest(text)) or None


def _digest(value: object) -> str:
    return "#" + xxhash.xxh32_hexdigest(json.dumps(value, sort_keys=True).encode())[:6]


def _can_be_published(name: str, value: object) -> bool:
    """Numbers, flags and single words. A longer text may be a prompt."""
    if isinstance(value, str):
        return bool(_WORD.fullmatch(value)) and not _PRIVATE.search(name)
    return number(value) is not None

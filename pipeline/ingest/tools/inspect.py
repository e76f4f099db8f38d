"""Inspect's evaluation logs: each is a run, and each scored sample is one of its keyed numbers."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import polars as pl

from pipeline.ingest.batch import Chunk, SourceFile
from pipeline.ingest.cells import flattened
from pipeline.ingest.records import frame_of
from pipeline.ingest.run_lists import number
from pipeline.ingest.tools import calls
from pipeline.ingest.tools.choices import Choices, chosen_column
from pipeline.ingest.tools.fields import first_of, reach, reachable
from pipeline.ingest.tools.inspect_log import Log, Usage, read_log

# What Inspect keeps beside the logs.
MANIFESTS = ("logs.json", "listing.json", "eval-set.json")

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_ANSWERS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_PRIVATE = re.compile("key|token|secret|password|auth|header|url", re.IGNORECASE)
_WORD = re.compile(r"[A-Za-z0-9_./+-]{1,40}")


def read(file: SourceFile) -> Iterator[Chunk]:
    if file.name.rpartition("/")[2] in MANIFESTS:
        return
    is_usage = file.table.name == "usage"
    log, header = read_log(file, with_samples=not is_usage)
    rows = _usage(log, list(log.stats.model_usage)) if is_usage else _run(log)
    spec = header["eval"]
    own = frame_of([{key: spec[key] for key in ("tags", "metadata", "task_args") if spec.get(key)}])
    for ours, path in file.mapping.renamed.items():
        head = path.partition(".")[0]
        value = first_of(*(reach(frame_of([{head: place.get(head)}]), path) for place in (header, spec)))
        rows = rows.with_columns(pl.lit(value.item(), pl.String).alias(chosen_column(ours)))
    choices = Choices(file.mapping)
    yield choices.applied(Chunk(rows), reachable(own))
    choices.check()


def _run(log: Log) -> pl.DataFrame:
    spec = log.eval
    run = {
        "time": spec.created,
        "status": log.status,
        "scenario_name": spec.task,
        "variant": spec.model,
        "provider": spec.model.partition("/")[0],
        "duration_seconds": _seconds(log.stats.started_at, log.stats.completed_at),
        "labels": spec.tags,
        "knobs": _knobs(log),
        "metrics": _metrics(log),
    }
    return _usage(log, [spec.model]).hstack(frame_of([run]))


def _usage(log: Log, models: list[str]) -> pl.DataFrame:
    """Inspect's own `run_id` is shared by every task and model of one command."""
    spec = log.eval
    rows = [log.stats.model_usage.get(model, Usage()).model_dump() for model in models]
    used = frame_of(rows or [Usage().model_dump()]).head(len(models))
    counts = ("input_tokens", "output_tokens", "input_tokens_cache_read", "input_tokens_cache_write", "total_tokens")
    spent = calls.tokens(*used.select(counts)) | {"cost_usd": calls.known_cost(used["total_cost"])}
    run_id = spec.eval_id or f"{spec.run_id}-{spec.task_id}"
    return pl.DataFrame({"model": pl.Series(models, dtype=pl.String), **spent}).with_columns(run_id=pl.lit(run_id))


def _seconds(start: str | None, end: str | None) -> float | None:
    try:
        return (datetime.fromisoformat(end or "") - datetime.fromisoformat(start or "")).total_seconds()
    except (ValueError, TypeError):
        return None


def _knobs(log: Log) -> dict[str, Any]:
    """Numbers, flags and single words. A longer argument may be a prompt, and knobs are published."""
    solvers = "+".join(str(step.get("solver")) for step in log.plan.steps)
    given = {**log.eval.model_generate_config, **log.plan.config, **log.eval.task_args}
    knobs = {name: value for name, value in flattened(given) if _can_be_published(name, value)}
    counts = {name: log.eval.config[name] for name in ("epochs", "limit") if log.eval.config.get(name) is not None}
    return ({"solver": solvers} if solvers else {}) | counts | knobs


def _can_be_published(name: str, value: object) -> bool:
    if isinstance(value, str):
        return bool(_WORD.fullmatch(value)) and not _PRIVATE.search(name)
    return number(value) is not None


def _metrics(log: Log) -> dict[str, dict[str, Any]]:
    """A scorer's name stands for its first metric and its samples. The first scorer's metrics also go by theirs."""
    metrics: dict[str, dict[str, Any]] = defaultdict(dict)
    for place, score in enumerate(log.results.scores if log.results else ()):
        name = score.name if score.scorer in (None, score.name) else f"{score.scorer}.{score.name}"
        name = f"{name}.{score.reducer}" if name in metrics else name
        values = {metric: number(found.value) for metric, found in score.metrics.items()}
        metrics[name]["score"] = next((value for metric, value in values.items() if "stderr" not in metric), None)
        for metric, value in values.items():
            metrics[f"{name}.{metric}"]["score"] = value
            if place == 0:
                metrics[metric].setdefault("score", value)
    for (scorer, sample, epoch), value in _sample_scores(log).items():
        parts = {f"{scorer}.{key}": part for key, part in value.items()} if isinstance(value, dict) else {scorer: value}
        for name, part in parts.items():
            keyed = {"keys": {"sample_id": sample, "epoch": epoch}, "value": _as_number(part)}
            metrics[name].setdefault("keyed", []).append(keyed)
    return metrics


def _sample_scores(log: Log) -> dict[tuple[str, object, int | None], Any]:
    """By scorer, sample and epoch. A log that was written without its samples has them reduced over the epochs."""
    if log.samples:
        scored = ((sample, scorer, score) for sample in log.samples for scorer, score in (sample.scores or {}).items())
        return {(scorer, sample.id, sample.epoch): score.value for sample, scorer, score in scored}
    reductions = log.reductions or (log.results and log.results.sample_reductions) or []
    return {
        (each.scorer, score.sample_id, None): score.value for each in reversed(reductions) for score in each.samples
    }


def _as_number(value: object) -> float | None:
    """As Inspect reads a score, except that one which is no number is missing, not 0."""
    if not isinstance(value, str):
        return number(value)
    if value in _GRADES:
        return _GRADES[value]
    with suppress(ValueError):
        return number(float(value))
    return _ANSWERS.get(value.lower())

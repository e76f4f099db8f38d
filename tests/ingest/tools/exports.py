"""Synthetic exports in each tool's layout."""

import io
import json
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import polars as pl

from pipeline.config.project import Project
from pipeline.config.sources import Source
from pipeline.ingest.batch import joined
from pipeline.ingest.read import read_source_files
from pipeline.steps.run import run_steps
from pipeline.store.linking import linked
from pipeline.tables import TABLES
from tests.support.projects import write_files

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

START = datetime(2026, 3, 2, 12, tzinfo=UTC)
PROMPT = 'a confidential "question" about C:\\temp\tand more'


def published(project, folder):
    """The report that a whole run publishes there."""
    _, failures = run_steps(project)
    assert not failures, failures
    return json.loads((project.folder / "site" / folder / "report.json").read_text())


def read_all(folder, files, table="requests", **options):
    """The files as one batch, with their rows linked as the store links them."""
    write_files(folder, files)
    source = Source.model_validate({"path": "*" if len(files) > 1 else next(iter(files)), **options})
    named = [(folder / name, name) for name in files]
    batch = joined([batch for _, batch in read_source_files(named, TABLES[table], source, Project())])
    return replace(batch, rows=linked(batch.rows, TABLES[table]).rows)


def monitoring(project, feature):
    return published(project, f"features/{feature}")["periods"][-1]["monitoring"]


def stored_text(project):
    """Every stored cell, and every other file of the store and the site."""
    files = [path for name in (".readout", "site") for path in (project.folder / name).rglob("*") if path.is_file()]
    return "".join(
        str(pl.read_parquet(path).rows()) if path.suffix == ".parquet" else path.read_bytes().decode(errors="replace")
        for path in files
    )


def spend_log(n=0, metadata=None, **changes):
    start = START.replace(tzinfo=None) + timedelta(seconds=n)
    return {
        "request_id": f"call-{n}",
        "call_type": "acompletion",
        "spend": 0.02,
        "prompt_tokens": 100,
        "completion_tokens": 10,
        "startTime": str(start),
        "endTime": str(start + timedelta(milliseconds=750)),
        "model": "vendor/large-2",
        "model_group": "large",
        "user": "key-owner",
        "end_user": f"u{n}",
        "session_id": f"s{n}",
        "status": "success",
        "cache_hit": "None",
        "request_tags": json.dumps(["User-Agent: curl", "feature:chat"]),
        "metadata": json.dumps(metadata or {}),
        "messages": json.dumps([{"content": PROMPT}]),
    } | changes


def attributes(values):
    def typed(value):
        if isinstance(value, list):
            return {"arrayValue": {"values": list(map(typed, value))}}
        kind = {str: "stringValue", int: "intValue", float: "doubleValue", bool: "boolValue"}[type(value)]
        return {kind: str(value) if kind == "intValue" else value}

    return [{"key": key, "value": typed(value)} for key, value in values.items()]


def span(id, values, parent="", trace="t1", **changes):
    start = int(START.timestamp()) * 10**9
    times = {"startTimeUnixNano": str(start), "endTimeUnixNano": str(start + 750 * 10**6)}
    ids = {"traceId": trace, "spanId": id, "parentSpanId": parent}
    return {**ids, "name": "step", **times, "attributes": attributes(values), "status": {}} | changes


def chat_span(id, values=None, **changes):
    said = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "large",
        "gen_ai.response.model": "large-2026-01-01",
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 10,
        "gen_ai.input.messages": json.dumps([PROMPT]),
    } | (values or {})
    return span(id, {key: value for key, value in said.items() if value is not None}, **changes)


def otlp(*spans, resource=None, library="app"):
    described = {"attributes": attributes({"service.name": "shop", **(resource or {})})}
    return {
        "resourceSpans": [{"resource": described, "scopeSpans": [{"scope": {"name": library}, "spans": list(spans)}]}]
    }


def observation(id, **changes):
    return {
        "id": id,
        "traceId": "t1",
        "type": "GENERATION",
        "name": "answer",
        "parentObservationId": None,
        "startTime": "2026-03-02T12:00:00.000Z",
        "endTime": "2026-03-02T12:00:00.750Z",
        "latency": 0.75,
        "level": "DEFAULT",
        "model": "large",
        "usageDetails": {"input": 100, "output": 10, "total": 110},
        "costDetails": {"total": 0.02},
        "input": json.dumps([PROMPT]),
        "metadata": "{}",
    } | changes


def trace(*observations, **changes):
    own = {"id": "t1", "projectId": "p", "name": "chat", "userId": "u1", "tags": [], "metadata": "{}", "input": PROMPT}
    return {"trace": own | changes, "observations": list(observations)}


def score(id, **changes):
    return {
        "id": id,
        "timestamp": "2026-03-02 12:05:00.000000",
        "trace_id": "t1",
        "observation_id": None,
        "name": "helpfulness",
        "value": 0.75,
        "data_type": "NUMERIC",
        "string_value": None,
        "comment": PROMPT,
    } | changes


def transcript_line(kind, second, session="s1", **changes):
    """A line of Claude Code's transcripts."""
    time = (START + timedelta(seconds=second)).isoformat().replace("+00:00", ".000Z")
    own = {"type": kind, "uuid": f"{session}-{kind}-{second}", "sessionId": session, "timestamp": time}
    return {"parentUuid": None, "isSidechain": False, "cwd": "/confidential", "version": "2.1.0", **own} | changes


def answer(n, written=10, model="large", usage=None, **changes):
    counts = {"input_tokens": 100, "output_tokens": written, "service_tier": "standard", **(usage or {})}
    message = {"id": f"msg_{n}", "role": "assistant", "model": model, "content": [{"text": PROMPT}], "usage": counts}
    return transcript_line("assistant", n, message=message, requestId=f"req_{n}", **changes)


def inspect_log(model="vendor/large", grades="CCPI", spec=None, **changes):
    mean = sum({"C": 1, "P": 0.5, "I": 0}[grade] for grade in grades) / len(grades)
    metrics = {"accuracy": {"name": "accuracy", "value": mean}, "stderr": {"name": "stderr", "value": 0.1}}
    return {
        "version": 2,
        "status": "success",
        "eval": {
            "run_id": "one-command",
            "task_id": f"task-of-{model}",
            "created": "2026-03-02T07:00:00-05:00",
            "task": "sums",
            "dataset": {"name": "sums"},
            "model": model,
            **(spec or {}),
        },
        "plan": {"steps": [{"solver": "generate", "params": {"template": PROMPT}}], "config": {"temperature": 0.5}},
        "results": {"scores": [{"name": "match", "scorer": "match", "metrics": metrics}]},
        "stats": {
            "started_at": "2026-03-02T07:00:00-05:00",
            "completed_at": "2026-03-02T07:01:30-05:00",
            "model_usage": {model: {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}},
        },
        "samples": [
            {"id": n, "epoch": 1, "input": PROMPT, "scores": {"match": {"value": grade, "explanation": PROMPT}}}
            for n, grade in enumerate(grades, 1)
        ],
    } | changes


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, value in members.items():
            archive.writestr(name, value if isinstance(value, bytes) else json.dumps(value))
    return buffer.getvalue()


def eval_file(log, method=zipfile.ZIP_DEFLATED):
    header = {key: value for key, value in log.items() if key != "samples"}
    return zipped({"summaries.json": log["samples"], "header.json": header}, method)

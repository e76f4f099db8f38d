"""The examples of docs/sources.md, run as they are written."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
import yaml

from pipeline.cli import main
from tests.ingest.tools import exports
from tests.ingest.tools.exports import monitoring, published
from tests.support.machine import need
from tests.support.projects import write_files, write_project

PAGE = (Path(__file__).parents[2] / "docs/sources.md").read_text()
METRICS = {"chat": {"metrics": {"revenue": {"value": "sum(purchase)"}}}}


def example(heading, language="yaml"):
    block = re.search(rf"^#+ {heading}\n.*?```{language}\n(.*?)```", PAGE, re.M | re.S)[1]
    return yaml.safe_load(block) if language == "yaml" else block


@pytest.fixture
def database(postgres_url, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", postgres_url)
    monkeypatch.setenv("LITELLM_DATABASE_URL", postgres_url)

    def fill(table, columns, rows):
        with psycopg.connect(postgres_url) as connection:
            connection.execute(f"CREATE TABLE {table} ({columns})")
            copy = f"INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, %s)"
            connection.execute(copy, [json.dumps(rows)])

    return fill


def revenue(project):
    return published(project, "features/chat")["periods"][-1]["metrics"]["revenue"]["variants"]["b"]["value"]


@pytest.mark.slow
def test_a_table_and_a_query(tmp_path, database):
    call = {"created_at": "2026-03-02T12:00Z", "feature": "chat", "metadata": {"arm": "b"}, "cost": 0.25}
    columns = "created_at timestamptz, feature text, user_id bigint, metadata jsonb, cost numeric(12, 6)"
    database("llm_calls", columns, [call | {"user_id": 2**60 + n} for n in (1, 2)])
    orders = [{"paid_at": "2026-03-02 13:00", "user_id": 2**60 + 1, "total": 9, "test": test} for test in (True, False)]
    database("orders", "paid_at timestamp, user_id bigint, total numeric, test boolean", orders)
    project = write_project(tmp_path, example("Databases") | {"features": METRICS})
    assert (revenue(project), monitoring(project, "chat")["b"]["cost_per_request"]) == (4.5, 0.25)


@pytest.mark.slow
def test_litellms_own_database(tmp_path, database):
    texts = "request_id call_type model model_group end_user session_id status cache_hit"
    columns = ", ".join(f"{name} text" for name in texts.split()) + ", spend float8, prompt_tokens int"
    columns += ', "startTime" timestamp(3), "endTime" timestamp(3), metadata jsonb, request_tags jsonb, messages jsonb'
    own = {"metadata": {"spend_logs_metadata": {"variant": "b"}}, "request_tags": ["feature:chat"]}
    database('"LiteLLM_SpendLogs"', columns, [exports.spend_log(n, spend=n / 100) | own for n in range(3)])
    project = write_project(tmp_path, example("LiteLLM") | {"timezone": "Asia/Tokyo"})
    first = published(project, "features/chat")
    figures = first["periods"][0]["monitoring"]["b"]
    assert (first["as_of"], figures["requests"], figures["cost_per_request"]) == ("2026-03-02T12:00:02Z", 3, 0.015)
    assert published(project, "features/chat") == first
    assert main(["check", "-c", str(tmp_path / "readout.yaml")]) == 0


@pytest.mark.slow
def test_opentelemetry(tmp_path):
    spans = exports.otlp(exports.chat_span("a", {"app.feature": "chat", "metadata": '{"variant": "b"}'}))
    project = write_project(tmp_path, example("OpenTelemetry"), {"traces/a.jsonl": [spans]})
    assert monitoring(project, "chat")["b"]["latency_ms"] == 750


@pytest.mark.slow
def test_langfuse(tmp_path):
    files = {"langfuse/observations_v2/a.jsonl": [exports.observation("a", traceName="chat", tags=["variant:b"])]}
    files["langfuse/scores/a.csv"] = [exports.score("s1", observation_id="a"), exports.score("s2", value=0.25)]
    features = {"chat": {"unit": "run", "metrics": {"helpful": {"value": "avg(helpfulness)"}}}}
    [period] = published(write_project(tmp_path, example("Langfuse") | {"features": features}, files), "features/chat")[
        "periods"
    ]
    assert (period["monitoring"]["b"]["cost_per_request"], period["metrics"]["helpful"]["variants"]["b"]["value"]) == (
        0.02,
        0.5,
    )


@pytest.mark.slow
def test_coding_agents(tmp_path):
    lines = [exports.answer(1), exports.answer(2, model="small")]
    prices = {"large": {"input": 10, "output": 100}, "small": {"input": 1, "output": 10}}
    project = write_project(tmp_path, example("Coding agents") | {"prices": prices}, {"projects/app/s1.jsonl": lines})
    assert published(project, "spend")["total_usd"] == pytest.approx(0.0022)


def exposures(folder, heading, files):
    source = example(heading)["sources"]["exposures"]
    batch = exports.read_all(folder, files, "exposures", **source)
    assert batch.rejected.is_empty()
    return batch.rows.select("time", "feature", "variant", "user_id").rows()


EXPOSED = [(exports.START, "chat-model", "control", "u1"), (exports.START, "chat-model", "test", "u2")]


def test_growthbook(tmp_path):
    text = "user_id,timestamp,experiment_id,variation_id,browser\n"
    text += "u1,2026-03-02 12:00:00,chat-model,0,Firefox\nu2,2026-03-02 12:00:00,chat-model,1,Safari\n"
    assert exposures(tmp_path, "GrowthBook", {"growthbook/a.csv": text}) == EXPOSED


def test_statsig(tmp_path):
    header = "name,rule,experiment_group,first_exposure_utc,first_exposure_pst_date,as_of_pst_date,user_dimensions\n"
    row = ',chat-model,,{},2026-03-02 12:00:00.000 UTC,2026-03-02,2026-03-09,"{{""os"":""iOS""}}"\n'
    files = {
        "statsig/export.csv": f"user_id,{header}u1{row.format('control')}",
        "statsig/report.csv": f"unit_id,{header}u2{row.format('test')}",
    }
    assert exposures(tmp_path, "Statsig", files) == EXPOSED


def test_launchdarkly(tmp_path):
    def evaluation(key, variation, kind="user", iteration="i1"):
        flag = {"flag_key": "chat-model", "variation_id": variation, "variation_value": json.dumps(exports.PROMPT)}
        context = {"context_key": key, "context_kind": kind, "experiment_iteration_id": iteration}
        return {"event_id": "e", "received_time": "2026-03-02 12:00:00", **flag, **context}

    rows = [evaluation("u1", "e4959af7-0481"), evaluation("u2", "5b1c03de-77a2")]
    rows += [
        evaluation("acme", "5b1c03de-77a2", kind="organization"),
        evaluation("staff", "5b1c03de-77a2", iteration=None),
    ]
    assert exposures(tmp_path, "LaunchDarkly", {"launchdarkly/a.parquet": rows}) == EXPOSED


def flag_called(user, response, flag="chat-model"):
    properties = {"$feature_flag": flag, "$feature_flag_response": response}
    return posthog_event(0, "$feature_flag_called", user, **properties) | {"uuid": f"{user}-{flag}"}


def test_posthogs_flags(tmp_path):
    calls = [
        flag_called("u1", "control"),
        flag_called("u2", "test"),
        flag_called("u3", False),
        flag_called("u1", "test", "x"),
    ]
    assert (
        exposures(tmp_path, "PostHog", {"posthog/1.jsonl": [*calls, *PURCHASES], "posthog/2.jsonl": PURCHASES})
        == EXPOSED
    )


@pytest.mark.slow
def test_inspect(tmp_path, monkeypatch, capsys):
    write_project(tmp_path, example("Inspect"), {"logs/a.eval": exports.eval_file(exports.inspect_log())})
    monkeypatch.chdir(tmp_path)
    assert main([*example("Inspect", "console").split()[2:], "--json"]) == 0
    assert [row["cells"][0]["value"] for row in json.loads(capsys.readouterr().out)["rows"]] == [1, 1, 0.5, 0]


def posthog_event(n, name, user, **properties):
    time = f"2026-03-02T12:0{n}:00+00:00"
    return {"uuid": f"e{n}", "event": name, "distinct_id": user, "timestamp": time, "properties": properties}


PURCHASES = [posthog_event(5, "purchase", "u1", revenue=9, path="C:\\x"), posthog_event(6, "$pageview", "u2")]


@pytest.mark.slow
def test_posthog_files(tmp_path):
    as_parquet = [event | {"properties": json.dumps(event["properties"])} for event in PURCHASES]
    requests = [{"time": exports.START, "feature": "chat", "variant": "b", "user_id": user} for user in ("u1", "u2")]
    settings = example("PostHog") | {"features": METRICS}
    settings["sources"] = {"events": settings["sources"]["events"], "requests": "requests.csv"}
    files = {"posthog/1.jsonl.gz": PURCHASES, "posthog/2.parquet": as_parquet, "requests.csv": requests}
    files["posthog/3.jsonl"] = [posthog_event(7, "$pageview", "u2")]
    assert revenue(write_project(tmp_path, settings, files)) == 4.5


@pytest.mark.slow
def test_posthog_in_postgresql(tmp_path, database):
    call = {"$ai_model": "large", "$ai_trace_id": "t", "$ai_latency": 0.75}
    generations = [
        posthog_event(1, "$ai_generation", "u1", **call, **{"$ai_total_cost_usd": 0.02}),
        posthog_event(2, "$ai_generation", "u2", **call, **{"$ai_total_cost_usd": 0, "$ai_is_error": True}),
        posthog_event(3, "$ai_generation", "t", **call),
    ]
    flags = [flag_called("u1", "test"), flag_called("u2", "test"), flag_called("u3", False)]
    columns = "uuid varchar(200), event varchar(200), properties jsonb, distinct_id varchar(200), timestamp timestamptz"
    database("posthog_events", columns, [*flags, *generations, *PURCHASES])
    settings = example("PostHog in PostgreSQL")
    settings["features"]["chat-model"] |= METRICS["chat"]
    project = write_project(tmp_path, settings)
    [period] = published(project, "features/chat-model")["periods"]
    figures = period["monitoring"]["test"]
    assert [figures[name] for name in ("error_rate", "latency_ms", "cost_per_request")] == [0.5, 750, 0.02]
    assert period["metrics"]["revenue"]["variants"]["test"]["value"] == 4.5
    assert "'t'" not in exports.stored_text(project)


# Answers `gh pr list` from a file, with the fields, the state and the jq filter that are asked for.
GH = """
import json, subprocess, sys
options = dict(zip(sys.argv[3::2], sys.argv[4::2]))
pulls = [pull for pull in json.load(open("github.json")) if options["--state"] in ("all", pull["state"].lower())]
text = json.dumps([{field: pull[field] for field in options["--json"].split(",")} for pull in pulls])
subprocess.run(["jq", "-c", options.get("--jq", ".")], input=text, text=True, check=True)
"""


def pull(number, state, *reviews):
    return {
        "number": number,
        "title": f"Change {number}",
        "url": f"https://example.com/pull/{number}",
        "state": state,
        "author": {"login": "app/agent-one"},
        "createdAt": "2026-03-02T12:00:00Z",
        "mergedAt": "2026-03-02T18:00:00Z" if state == "MERGED" else None,
        "reviews": [{"state": review, "submittedAt": "2026-03-02T13:00:00Z"} for review in reviews],
    }


def export_pulls(folder, *pulls):
    need(shutil.which("jq"), "jq")
    write_files(folder, {"github.json": list(pulls), "bin/gh": f"#!{sys.executable}\n{GH}"})
    (folder / "bin/gh").chmod(0o755)
    environment = os.environ | {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["sh", "-ec", example("GitHub pull requests", "sh")], cwd=folder, env=environment, check=True)


def card_figures(project, variant):
    report = published(project, "experiments/agents")
    assert report["left_out"]["cards"] == 0
    keys = ("merge_rate", "fix_rounds", "hours_to_merge", "cost")
    return [report["metrics"][key]["variants"][variant]["value"] for key in keys]


PULLS = pull(4, "OPEN"), pull(3, "CLOSED"), pull(2, "MERGED"), pull(1, "MERGED", "CHANGES_REQUESTED", "APPROVED")


@pytest.mark.slow
def test_github_pull_requests_as_they_open_merge_and_close(tmp_path):
    run = {"time": "2026-03-02T11:00:00Z", "experiment": "agents", "variant": "a"}
    runs = [run | {"run_id": f"r{n}", "pull_request": n, "cost_usd": n} for n in range(1, 5)]
    project = write_project(tmp_path, example("GitHub pull requests"), {"agent-runs.jsonl": runs})
    export_pulls(tmp_path, pull(2, "OPEN"), pull(1, "OPEN"))
    assert card_figures(project, "a") == [None] * 4
    export_pulls(tmp_path, *PULLS)
    assert card_figures(project, "a") == pytest.approx([2 / 3, 0.5, 6, 1.5])
    export_pulls(tmp_path, pull(4, "MERGED", "CHANGES_REQUESTED", "CHANGES_REQUESTED"), *PULLS[1:])
    assert card_figures(project, "a") == pytest.approx([3 / 4, 1, 6, 7 / 3])


@pytest.mark.slow
def test_github_without_a_log_of_runs(tmp_path):
    settings = example("GitHub pull requests")
    settings["sources"] |= example("GitHub without a log of runs")["sources"]
    export_pulls(tmp_path, *PULLS, pull(5, "MERGED") | {"author": {"login": "a-colleague"}})
    project = write_project(tmp_path, settings)
    assert card_figures(project, "app/agent-one") == pytest.approx([2 / 3, 0.5, 6, None])
    assert "a-colleague" not in exports.stored_text(project)

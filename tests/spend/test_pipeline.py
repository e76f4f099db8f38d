"""From files to the published report, through the store and the daily aggregates."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx

from pipeline.api import open_project
from pipeline.cli import main
from tests.ingest.tools.exports import answer
from tests.support.projects import write_project


@pytest.mark.slow
def test_attempts_repeats_excluded_users_and_runs_each_count_once(tmp_path):
    (tmp_path / "requests.csv").write_text(
        "time,feature,request_id,attempt,user_id,run_id,model,service_tier,status,purpose,cost_usd,input_tokens,output_tokens\n"
        "2026-06-01T00:00:00Z,chat,a,1,qa-1,,gpt-4o,,ok,,,1000000,0\n"
        "2026-06-01T09:00:00Z,chat,b,1,u1,,gpt-4o,flex,ok,,,1000000,0\n"
        "2026-06-02T23:59:59Z,chat,c,1,u1,r1,ours,,timeout,,10,,\n"
        "2026-06-03T00:00:01Z,chat,c,2,u1,r1,fallback,,ok,,20,,\n"
        "2026-06-03T00:00:01Z,chat,c,2,u1,r1,fallback,,ok,,20,,\n"
        "2026-06-04T12:00:00Z,chat,d,1,,,ours,,ok,health_check,100,,\n"
    )
    (tmp_path / "runs.csv").write_text("run_id,time,model,cost_usd\nr1,2026-06-02,ours,30\nr2,2026-06-02,ours,0.25\n")
    (tmp_path / "readout.yaml").write_text(
        "schedule: manual\nsources: {requests: requests.csv, runs: runs.csv}\n"
        "features: {chat: {exclude_users: ['qa-*']}}\n"
    )
    subprocess.run([Path(sys.executable).with_name("readout"), "run"], cwd=tmp_path, check=True, capture_output=True)
    report = json.loads((tmp_path / "site/spend/report.json").read_text())
    totals = report["totals"]
    assert (report["total_usd"], totals["estimated_usd"]) == approx((132.75, 2.5))
    assert (totals["requests"], totals["unknown_requests"], totals["runs"]) == (4, 1, 1)
    assert (report["models"]["fallback"]["usd"], report["windows"][0]["failed_usd"]) == (30, 10)


@pytest.mark.slow
def test_a_coding_agents_spend_is_the_sum_of_its_runs(tmp_path):
    cached = {"cache_creation_input_tokens": 5000, "cache_creation": {"ephemeral_1h_input_tokens": 4000}}
    first = [answer(n, 900, "claude-sonnet-4-5", {"input_tokens": 150_000} | cached) for n in (1, 2)]
    files = {
        "first.jsonl": [*first, answer(3, 500, "claude-haiku-4-5", isSidechain=True)],
        "resumed.jsonl": [
            *(line | {"sessionId": "s2"} for line in first),
            answer(4, 9, "claude-opus-4-1", session="s2"),
        ],
    }
    sources = {table: {"path": "*.jsonl", "format": "claude-code"} for table in ("requests", "runs", "usage")}
    write_project(tmp_path, {"schedule": "manual", "sources": sources}, files)
    assert main(["run", "-c", str(tmp_path / "readout.yaml")]) == 0
    project = open_project(tmp_path)
    of_runs = project.query("run_column:total_cost_usd:sum").filter(like="total_cost_usd").iloc[0, 0]
    assert project.spend_report.total_usd == approx(of_runs) == approx(2 * 0.49125 + 0.0026 + 0.002175)

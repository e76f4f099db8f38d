"""From files to the published report, through the store and the daily aggregates."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx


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

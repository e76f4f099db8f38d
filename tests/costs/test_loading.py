"""Imports are half of a small refresh, so a project loads only what it uses."""

import subprocess
import sys

import pytest

from tests.support.projects import write_project

OPTIONAL = (
    *("genai_prices", "pipeline.cards", "pipeline.evaluations", "pipeline.dashboards.query"),
    *(f"pipeline.ingest.tools.{tool}" for tool in ("litellm", "otlp", "langfuse", "inspect")),
)


@pytest.mark.slow
@pytest.mark.parametrize(("spent", "needed"), [({"cost_usd": 1}, set()), ({"input_tokens": 1}, {"genai_prices"})])
def test_a_project_of_requests_loads_the_price_list_only_to_price_tokens(tmp_path, spent, needed):
    rows = [{"time": "2026-06-01", "feature": "chat", "model": "gpt-5", **spent}]
    write_project(tmp_path, {"sources": {"requests": "requests.csv"}}, {"requests.csv": rows})
    script = "import sys; from pipeline.cli import main; assert not main(['run']); print(*sys.modules)"
    ran = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert set(ran.stdout.split()).intersection(OPTIONAL) == needed

"""A day with more rows than a thread may hold is taken in slices, and gives the reports of the whole day."""

import json
import math
from datetime import UTC, datetime

import pytest

from pipeline.config.load import load_project
from pipeline.demo.folder import write_demo
from pipeline.steps.run import run_steps
from pipeline.store.store import Store
from tests.support.workload import write_workload

pytestmark = pytest.mark.slow


def reports_of(project, rows_in_memory):
    name = f"at-{rows_in_memory}"
    project = project.model_copy(update={"rows_in_memory": rows_in_memory, "store": f".{name}", "publish": name})
    assert run_steps(project)[1] == {}
    site, slices = project.folder / name, Store.open(project).days("requests")
    paths = [*site.glob("features/*/report.json"), site / "spend" / "report.json"]
    return {str(path.relative_to(site)): json.loads(path.read_text()) for path in paths}, slices


def differences(one, other, at=""):
    if isinstance(one, dict) and isinstance(other, dict) and list(one) == list(other):
        return [found for key in one for found in differences(one[key], other[key], f"{at}/{key}")]
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return differences(dict(enumerate(one)), dict(enumerate(other)), at)
    are_close = (
        isinstance(one, float) and isinstance(other, float) and math.isclose(one, other, rel_tol=1e-6, abs_tol=1e-9)
    )
    return [] if are_close or one == other else [f"{at}: {one!r:.80} and {other!r:.80}"]


def demo(folder):
    return load_project(write_demo(folder, datetime(2026, 12, 1, 15, tzinfo=UTC)))


def workload(folder):
    return write_workload(folder, requests=40_000, days=8, timezone="America/New_York")


@pytest.mark.parametrize("write", [demo, workload])
def test_slices_give_the_reports_of_whole_days(write, tmp_path):
    project = write(tmp_path / "project")
    whole, days = reports_of(project, 4_000_000)
    most = max(day.rows for day in days) // 3
    sliced, slices = reports_of(project, most)
    assert len(slices) > 2 * len(days)
    assert max(len(each.window.read(["time"])) for each in slices) <= most
    assert differences(whole, sliced) == []

import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from io import StringIO
from typing import get_args
from unittest.mock import patch

import pytest

from pipeline.cli import main
from pipeline.demo.traffic import STORIES
from reports.models.dashboard import ChartKind

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The site, and both outputs, of a demo in the folder of an earlier and smaller one."""
    folder, printed, complaints = tmp_path_factory.mktemp("demo"), StringIO(), StringIO()
    with patch.dict(STORIES, {name: replace(story, users=100) for name, story in STORIES.items()}):
        assert main(["demo", str(folder)]) == 0
    with redirect_stdout(printed), redirect_stderr(complaints):
        assert main(["demo", str(folder)]) == 0
    return folder / "site", printed.getvalue(), complaints.getvalue()


def test_the_demo_shows_progress_warns_of_nothing_and_ends_with_the_address(demo):
    site, printed, complaints = demo
    assert complaints == ""
    assert "Analysing features" in printed
    assert printed.splitlines()[-1].endswith((site / "index.html").as_uri())
    charts = [
        chart for path in site.glob("dashboards/*/*/report.json") for chart in json.loads(path.read_text())["charts"]
    ]
    assert {chart["kind"] for chart in charts} == set(get_args(ChartKind))
    assert {chart["result"]["grain"] for chart in charts} == {"run", "round", "agent", "keyed"}
    assert all(chart["result"]["rows"] for chart in charts)


def test_a_second_demo_neither_doubles_the_periods_nor_reports_them_as_changed(demo):
    site, printed, _ = demo
    assert f"{len(list(site.rglob('report.json')))} reports added." in printed
    assert len(json.loads((site / "features/support-chat/report.json").read_text())["periods"]) == 4

import json
import time

import pytest

from pipeline.cli import main
from tests.support.projects import write_files
from tests.support.runs import sweep

pytestmark = pytest.mark.slow

ROOT = "/api/g/default/runs/analysis"
CHART = {"title": "T", "kind": "bar", "grain": "round", "group_by": ["knob.noise"], "measures": ["success:mean"]}


def eventually(ask, is_due):
    deadline = time.monotonic() + 40
    while not is_due(answer := ask()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return answer


def test_the_api_answers_as_the_command_does(serve, project_with, capsys):
    project = project_with()
    client = serve(project)
    flags = ["analyze", "-c", str(project.folder / "readout.yaml"), "--json", "--grain", "round", "--scenario", "relay"]
    cohort = {"cohort": {"scenario": ["relay"]}}
    main([*flags, "--group-by", "knob.noise", "--measure", "success:mean"])
    assert client.post(f"{ROOT}/query", json=cohort | CHART).text == capsys.readouterr().out
    main([*flags, "--list-fields"])
    assert client.post(f"{ROOT}/fields", json=cohort | {"grain": "round"}).text == capsys.readouterr().out


def test_a_refusal_points_at_its_part_of_the_body(serve, project_with):
    client = serve(project_with())
    for body, field in [
        ({"chart": CHART | {"group_by": ["knob.nosie"]}}, "chart.group_by.0"),
        ({"chart": CHART | {"measures": ["success"]}}, "chart.measures.0"),
        ({"chart": CHART | {"filters": ["nope:is_empty"]}, "filters": ["status:is_empty"]}, "chart.filters.0"),
        ({"chart": CHART, "filters": ["status:is_empty", "nope:is_empty"]}, "filters.1"),
        ({"chart": CHART, "cohort": {"knob": ["noise=loud"]}}, "cohort.knob.0"),
        ({"chart": CHART, "cohort": {"labels": ["a"]}}, "cohort.labels"),
    ]:
        answer = client.post(f"{ROOT}/preview", json=body)
        assert (answer.status_code, [each["field"] for each in answer.json()["mistakes"]]) == (422, [field])


def test_too_many_runs_are_413(serve, project_with, monkeypatch):
    monkeypatch.setattr("pipeline.dashboards.cohort.MAX_RUNS", 3)
    assert serve(project_with()).post(f"{ROOT}/query", json=CHART).status_code == 413


@pytest.mark.parametrize(
    "body", [b"{", b"[" * 100_000, b"\xff", b'{"cohort": {"label": ["\\ud800"], "\\ud800": 1}}', b"5"]
)
def test_a_body_that_makes_no_sense_is_refused(serve, project_with, body):
    answer = serve(project_with()).post(f"{ROOT}/fields", content=body, headers={"Content-Type": "application/json"})
    assert answer.status_code in (400, 422)
    assert answer.json()["detail"]


def test_new_runs_show_up_and_a_failed_source_is_said(serve, project_with):
    project = project_with()
    client = serve(project)

    def ask():
        return client.post(f"{ROOT}/query", json=CHART)

    assert ask().json()["run_count"] == 12
    write_files(project.folder, {"runs.jsonl": sweep(20)})
    assert eventually(ask, lambda answer: answer.json()["run_count"] != 12).json()["run_count"] == 20
    write_files(project.folder, {"runs.jsonl": [{"no": "run id"}]})
    answer = eventually(ask, lambda answer: "Readout-Notes" in answer.headers)
    assert "The runs source failed" in json.loads(answer.headers["Readout-Notes"])[0]
    assert answer.json()["run_count"] == 20

import pytest

from pipeline.dashboards.report import dashboard_problems, dashboard_reports
from tests.support.projects import synced_store, write_project
from tests.support.runs import sweep

CHART = {"title": "Good", "kind": "bar", "group_by": ["knob.noise"], "measures": ["success:mean"]}


def project_with(folder, dashboards):
    files = {"runs.jsonl": sweep()} | {f"dashboards/{name}": content for name, content in dashboards.items()}
    return write_project(folder, {"sources": {"runs": "runs.jsonl"}}, files)


def reports_of(folder, dashboards):
    project = project_with(folder, dashboards)
    return dashboard_reports(project, synced_store(project))


def test_a_dashboards_cohort_and_filters_apply_to_each_chart(tmp_path):
    narrow = CHART | {"kind": "Line", "filters": ["knob.noise:gte:0.2"]}
    content = {
        "name": "N",
        "cohort": {"scenario": "relay"},
        "filters": ["knob.mode:in:strict"],
        "charts": [CHART, narrow],
    }
    (report,) = reports_of(tmp_path, {"team/n.yml": content})
    assert (report.group, report.id, report.run_count) == ("team", "n", 9)
    assert [chart.result.run_count for chart in report.charts] == [6, 4]
    assert (report.cohort, report.filters) == (["scenario is relay"], ["knob.mode is strict"])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"group_by": ["knob.nosie"]}, "'knob.noise'"),
        ({"kind": "pie"}, "must be 'bar'"),
        ({"kind": "heatmap"}, "two dimensions"),
        ({"kind": "scatter"}, "two measures"),
        ({"group_by": []}, "one or two dimensions"),
        ({"error_bars": "success:mean"}, "another of the chart's measures"),
        ({"error_bars": "success:sem"}, "another of the chart's measures"),
        ({"groupby": ["a"]}, "'group_by'"),
    ],
)
def test_a_broken_chart_loses_only_itself(tmp_path, change, words):
    (report,) = reports_of(tmp_path, {"n.yaml": {"name": "N", "charts": [CHART | change, CHART]}})
    assert words in report.charts[0].error
    assert len(report.charts[1].result.rows) == 3


@pytest.mark.parametrize("text", ["name: [", "", "- a", "name: A\ncharts: 5", "name: A\nchart: []", "description: x"])
def test_a_broken_file_loses_only_itself(tmp_path, text):
    broken, good = reports_of(tmp_path, {"a.yaml": text, "b.yaml": {"name": "B", "charts": [CHART]}})
    assert broken.error and not good.problems


def test_a_group_rejects_a_duplicate_name(tmp_path):
    reports = reports_of(tmp_path, {"a.yaml": "name: Sweep", "b.yaml": "name: sweep", "other/a.yaml": "name: Sweep"})
    assert [bool(report.error) for report in reports] == [False, True, False]


def test_files_that_share_a_name_get_pages_of_their_own(tmp_path):
    reports = reports_of(
        tmp_path, {"a.yaml": "name: A", "a.yml": "name: B", "default/a.yaml": "name: C", ".a.yaml": "["}
    )
    assert [report.id for report in reports] == ["a", "a-2", "a-3"]


def test_mistakes_in_files_are_found_without_the_runs(tmp_path):
    project = project_with(tmp_path, {"a.yaml": {"name": "A", "charts": [CHART, CHART | {"measures": ["x"]}]}})
    (problem,) = dashboard_problems(project)
    assert problem.startswith("dashboards/a.yaml: chart 2: The measure 'x'")

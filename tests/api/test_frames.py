from pipeline.api.frames import results
from pipeline.traffic.report import feature_reports
from reports.models.results import Comparison
from tests.decisions.made import write_logs
from tests.support.projects import synced_store


def test_a_win_that_may_only_come_sooner_has_the_verdict_that_allows_for_it(tmp_path):
    project = write_logs(tmp_path, {0: {"old": 1, "new": 1}}, 2)
    (report,) = feature_reports(project, synced_store(project))
    found = report.latest.metrics["paid"].variants["new"]
    found.matured = Comparison(value=0.1, verdict="collecting", reason="Too early.")
    row = results(report.latest, "old").set_index("variant").loc["new"]
    assert (found.verdict, row["verdict"], row["matured"], row["value"]) == (
        "improvement",
        "collecting",
        True,
        found.value,
    )

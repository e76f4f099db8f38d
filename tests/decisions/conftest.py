import pytest

from pipeline.traffic.report import feature_reports
from tests.decisions.made import write_logs
from tests.support.projects import synced_store


@pytest.fixture(scope="session")
def report_of(tmp_path_factory):
    def report_of(*logs, **settings):
        project = write_logs(tmp_path_factory.mktemp("logs"), *logs, **settings)
        (report,) = feature_reports(project, synced_store(project))
        return report

    return report_of


@pytest.fixture(scope="session")
def running(report_of):
    """After five days, new is ready to ship. It halves $9,000 a month."""
    return report_of({0: {"old": 1, "new": 1}}, 5)


@pytest.fixture(scope="session")
def shipped(report_of):
    return report_of({0: {"old": 1, "new": 1}, 5: {"new": 1}}, 9)

import pytest

from tests.support.logs import Logs


@pytest.fixture
def logs(tmp_path):
    return Logs(tmp_path)


@pytest.fixture(params=["folder", *(pytest.param(each, marks=pytest.mark.slow) for each in ("bucket", "postgres"))])
def placed_logs(request, tmp_path):
    """A project for each place that a catalog can be in."""
    if request.param == "bucket":
        return Logs(tmp_path, store=request.getfixturevalue("s3_bucket") + "/store")
    if request.param == "postgres":
        return Logs(tmp_path, database=request.getfixturevalue("postgres_url"))
    return Logs(tmp_path)

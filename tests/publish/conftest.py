import pytest

from tests.support.projects import write_project


@pytest.fixture(params=["folder", pytest.param("bucket", marks=pytest.mark.slow)])
def project(request, tmp_path):
    """A project whose store and site are folders, and then one that has them in a bucket."""
    if request.param == "folder":
        return write_project(tmp_path)
    bucket = request.getfixturevalue("s3_bucket")
    return write_project(tmp_path, {"store": f"{bucket}/store", "publish": f"{bucket}/site"})

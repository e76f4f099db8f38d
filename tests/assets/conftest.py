import dagster as dg
import pytest

from tests.health.hook import hook  # noqa: F401


@pytest.fixture
def instance():
    with dg.instance_for_test() as instance:
        yield instance

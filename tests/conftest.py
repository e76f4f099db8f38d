"""Fixtures for every test. Servers start on first use and stop with the session."""

import os
import secrets

import pytest

from pipeline.workers import stop_processes
from tests.support import servers

_SLOW_FIXTURES = {"s3_endpoint", "postgres_server", "chromium"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that starts a server or a browser is slow, whether or not it says so."""
    for item in items:
        if _SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True, scope="session")
def _no_real_cloud():
    """Whatever the developer's own settings are, boto3 gets dummy keys and a loopback endpoint."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "READOUT_"))]:
            patch.delenv(name)
        patch.setenv("AWS_ACCESS_KEY_ID", servers.S3_KEY)
        patch.setenv("AWS_SECRET_ACCESS_KEY", servers.S3_SECRET)
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        patch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:0")  # no server can have port 0
        yield


@pytest.fixture(autouse=True)
def _no_workers_of_an_earlier_test():
    """They would not see this test's patches or its environment."""
    yield
    stop_processes()


@pytest.fixture(scope="session")
def s3_endpoint():
    with servers.s3_server() as endpoint:
        yield endpoint


@pytest.fixture
def s3_bucket(s3_endpoint, monkeypatch):
    """The s3:// URL of a new, empty bucket. The environment points at its server."""
    from pipeline.store.s3 import s3_client

    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    name = f"test-{secrets.token_hex(6)}"
    s3_client().create_bucket(Bucket=name)
    return f"s3://{name}"


@pytest.fixture(scope="session")
def postgres_server():
    with servers.postgres_server() as url:
        yield url


@pytest.fixture
def postgres_url(postgres_server):
    """The URL, with a password, of a new, empty PostgreSQL database."""
    import psycopg

    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres_server}/{name}"

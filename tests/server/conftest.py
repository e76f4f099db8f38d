import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest
import uvicorn

from pipeline.cli.serve import listening
from pipeline.server.app import create_app
from pipeline.server.workspace import Workspace
from pipeline.steps.run import run_steps
from tests.support.browser import chromium, tab  # noqa: F401
from tests.support.projects import write_project
from tests.support.runs import sweep


@contextmanager
def running(project, runs_dir=None):
    """A real server on loopback, and a client of it."""
    with listening("127.0.0.1", 0) as listener:
        app = create_app(Workspace.open(project, runs_dir))
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", lifespan="off"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            with httpx.Client(base_url=address, timeout=60, trust_env=False, verify=False) as client:
                yield client
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


@pytest.fixture
def serve():
    with ExitStack() as servers:
        yield lambda *arguments: servers.enter_context(running(*arguments))


@pytest.fixture
def project_with(tmp_path):
    def write(files=None, **settings):
        settings = {"sources": {"runs": "runs.jsonl"}, **settings}
        return write_project(tmp_path / "project", settings, {"runs.jsonl": sweep(), **(files or {})})

    return write


@pytest.fixture(params=["files", "postgres"])
def stored_project(request, project_with):
    """A project whose dashboards are saved in files, and then one with PostgreSQL."""
    return project_with(database=request.getfixturevalue("postgres_url") if request.param == "postgres" else None)


@pytest.fixture
def publish():
    return run_steps

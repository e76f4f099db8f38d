"""The former way to run the pipeline. Use pipeline.steps.run.run_steps."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace

from pipeline.config.project import Project
from pipeline.steps.run import run_steps
from pipeline.store.store import Store


@contextmanager
def refreshing(project: Project, log: object) -> Iterator[SimpleNamespace]:
    outcome, failures = run_steps(project)
    status = Store.open(project).status
    yield SimpleNamespace(ingest=lambda table: None, publish=lambda: outcome, faults=failures, status=status)

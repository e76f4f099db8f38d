"""The resource that holds a project's store and site, and the names under which a project is mounted."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import dagster as dg
from pydantic import Field, PrivateAttr

from pipeline.config.load import load_project
from pipeline.config.project import Project
from pipeline.health.problems import Problem
from pipeline.steps.context import Log, RunContext, open_run


@dataclass(frozen=True)
class Mount:
    """A project among other definitions. Its prefix keeps its keys and names apart from theirs."""

    project: Project
    prefix: str | None

    def key(self, name: str) -> dg.AssetKey:
        return dg.AssetKey([self.prefix, name] if self.prefix else name)

    def name(self, name: str) -> str:
        return f"{self.prefix}_{name}" if self.prefix else name

    @property
    def resource_key(self) -> str:
        return self.name("project")


class ReadoutResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """A project's store and site, locked against other runs from the first step in a process to the last."""

    project_file: str
    rebuild: bool = Field(default=False, description="Read every source again, and forget gone files for good.")

    _stack: ExitStack = PrivateAttr(default_factory=ExitStack)
    _run: RunContext | None = PrivateAttr(None)
    _failures: dict[str, Problem] = PrivateAttr(default_factory=dict)

    @property
    def failures(self) -> dict[str, Problem]:
        """A refresh gathers here what has failed so far, by subject."""
        return self._failures

    def open(self, log: Log) -> RunContext:
        """A step calls this, so that a store which is out of reach is retried with that step."""
        if self._run is None:
            self._run = self._stack.enter_context(open_run(load_project(Path(self.project_file)), log))
        return self._run.logging_to(log)

    def teardown_after_execution(self, context: dg.InitResourceContext) -> None:
        self._run, self._failures = None, {}
        self._stack.close()

"""How each kind of report is made. The kinds are listed in reports/kinds.py, and each has a module here."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol, Self, TypeVar

from pydantic import BaseModel

from pipeline.config.project import Project
from pipeline.store.cache import digest
from pipeline.store.store import Store
from pipeline.version import STAGE_VERSIONS
from reports.site import summarise
from reports.summary import Summary

M = TypeVar("M", bound=BaseModel)


class Report(Protocol):
    """Any report model."""

    @property
    def name(self) -> str: ...

    def to_json(self) -> bytes: ...


@dataclass(frozen=True)
class SerialisedReport:
    """All that the later steps need of a report. It is far quicker to send from a worker than the model is."""

    name: str
    text: bytes  # its report.json
    summary: Summary

    @classmethod
    def of(cls, report: Report) -> Self:
        return cls(report.name, report.to_json(), summarise(report))


@dataclass(frozen=True)
class ReportFile:
    """The report.json of another kind's report."""

    digest: str  # for a task's key
    read: Callable[[], bytes]


@dataclass(frozen=True)
class AnalysisInputs:
    """What a kind's `tasks` function is given."""

    project: Project
    store: Store
    fingerprint: str  # changes when the rows of the kind's tables, the prices or the time zone do
    reports: dict[str, ReportFile] = field(default_factory=dict)  # those of the kinds in `reads_reports`, by folder

    def cached(self, namespace: str, model: type[M], make: Callable[[], M]) -> M:
        """What `make` finds in the kind's rows. It is kept until they change, so that an idle run reads no table."""
        cache, name = self.store.cache(namespace), digest(self.fingerprint, STAGE_VERSIONS["analyse"])
        with suppress(FileNotFoundError):
            return model.model_validate_json(cache.get(name))
        made = make()
        cache.put(name, made.model_dump_json().encode())
        cache.keep_only([name])
        return made


@dataclass
class TaskResult:
    """What one task gave. Both mappings are keyed by the report's folder on the site."""

    reports: dict[str, Report | SerialisedReport] = field(default_factory=dict)
    errors: dict[str, tuple[str, Exception]] = field(default_factory=dict)  # the report's name, and why it failed
    notes: list[str] = field(default_factory=list)  # about the project as a whole
    flaws: list[str] = field(default_factory=list)  # mistakes that these reports show on their own pages

    def error_handler(self, folder_of: Callable[[str], str]) -> Callable[[str, Exception], None]:
        """Returns a callback that records a report's failure, so that the other reports go on."""
        return lambda name, error: self.errors.update({folder_of(name): (name, error)})


@dataclass(frozen=True)
class Tasks:
    """The work of one kind, as one task or as a task for each report.

    A task's key is a digest of all that it reads. `run` is given the keys that have no cached result.
    """

    keys: list[str]
    run: Callable[[Sequence[str]], dict[str, TaskResult]]

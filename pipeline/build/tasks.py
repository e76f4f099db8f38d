"""Finding a kind's tasks."""

from importlib import import_module

import xxhash

from pipeline.config.project import Project
from pipeline.dashboards.saved import saved_dashboards
from pipeline.kinds import AnalysisInputs, Tasks
from pipeline.store.cache import digest
from pipeline.store.store import Store
from reports.kinds import ReportKind


def tasks_of(kind: ReportKind, project: Project, store: Store, has_rows: bool) -> Tasks:
    if not has_rows and not kind.from_files:
        return Tasks([], lambda _: {})
    fingerprint = digest(store.fingerprint(*kind.tables), project.prices, project.timezone)
    tasks: Tasks = import_module(f"pipeline.kinds.{kind.folder}").tasks(AnalysisInputs(project, store, fingerprint))
    return tasks


def dashboards_fingerprint(project: Project, store: Store) -> str:
    """Of their definitions alone, and the same in every version of Readout."""
    saved = sorted((one.group, one.id, one.version) for one in saved_dashboards(project, store))
    return xxhash.xxh3_64_hexdigest(repr(saved).encode())

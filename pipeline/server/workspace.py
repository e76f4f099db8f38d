"""What the server works on: the runs, the saved dashboards and the published site."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

from pipeline.config.project import Project
from pipeline.dashboards.folder_source import FolderRuns
from pipeline.dashboards.loading import LoadedRuns, RunSource
from pipeline.dashboards.saved import DashboardRepository
from pipeline.dashboards.sources import ProjectRuns
from pipeline.store.blobs import Blobs, open_blobs
from pipeline.store.store import Store
from reports import paths
from reports.kinds import KINDS
from reports.page import SiteInfo

LONGEST_WAIT = 30.0  # seconds between two looks for new runs


class LiveRuns:
    """Looks for new runs before answering, but spends at most a twentieth of its time on looking."""

    def __init__(self, source: RunSource) -> None:
        self._source = source
        self._loaded = source.load()
        self._next_check = self._wait = 0.0
        self._checking = Lock()

    def current(self) -> LoadedRuns:
        if time.monotonic() >= self._next_check and self._checking.acquire(blocking=False):
            try:
                started, before = time.monotonic(), self._loaded
                self._loaded = self._source.load()
                if self._loaded.runs is before.runs:
                    self._wait = min(20 * (time.monotonic() - started), LONGEST_WAIT)
                self._next_check = time.monotonic() + self._wait
            finally:
                self._checking.release()
        return self._loaded


@dataclass(frozen=True)
class Workspace:
    project: Project
    runs: LiveRuns
    repository: DashboardRepository
    site: Blobs | None  # a bare folder of runs has none

    @classmethod
    def open(cls, project: Project, runs_dir: Path | None = None) -> "Workspace":
        if runs_dir:
            return cls(
                project,
                LiveRuns(FolderRuns(project, runs_dir, watch=True)),
                DashboardRepository.of_runs(runs_dir),
                None,
            )
        store = Store.open(project)
        site = open_blobs(project.locate(project.publish))
        return cls(project, LiveRuns(ProjectRuns(project, store)), DashboardRepository.of_project(project, store), site)

    @property
    def site_info(self) -> SiteInfo:
        def has_reports(folder: str) -> bool:
            return bool(self.site and any(path.endswith("/report.json") for path in self.site.list(f"{folder}/")))

        sections = tuple(kind.name for kind in KINDS.values() if has_reports(kind.folder))
        return SiteInfo(self.project.title, self.project.timezone, sections=sections)

    def published_pages(self, group: str) -> set[str]:
        """The paths of the files that the site has for a group's dashboards."""
        return set(self.site.list(f"dashboards/{paths.slug(group)}/")) if self.site else set()

    def published_name(self, group: str, id_: str) -> str | None:
        """The name of the dashboard that the site shows at this id's address, if it shows one."""
        if self.site:
            with suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError):
                return str(json.loads(self.site.get(paths.report_of(paths.dashboard_folder(group, id_))))["name"])
        return None

"""One run's steps, with no word of Dagster. A later step does whatever earlier work it still needs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, partial

from pipeline.build.analysis import Analysis, analyse
from pipeline.build.drawing import site_info
from pipeline.build.findings import emptied_sources, failed_sources, report_health, source_health
from pipeline.build.intake import Days, Progress, take_in
from pipeline.build.pages import Pages, Rendered, last_good_pages, render_pages
from pipeline.build.tasks import dashboards_fingerprint
from pipeline.config.project import Project
from pipeline.health.announce import announce_failed_run, announce_run
from pipeline.health.problems import Problem, without_secrets
from pipeline.health.record import save_health
from pipeline.health.staleness import health_at, source_at
from pipeline.health.standing import with_hold
from pipeline.health.troubles import remarks_on, report_subject, source_subject, troubles_of
from pipeline.publish.files import SiteFile
from pipeline.publish.lock import RunLock, run_lock
from pipeline.publish.provenance import Provenance, input_of, provenance_of
from pipeline.publish.publisher import Published, publish
from pipeline.store.status import TableStatus
from pipeline.store.store import Store
from pipeline.tables import TABLES
from reports.charts import engine
from reports.kinds import KINDS, ReportKind
from reports.models.health import Health, SourceHealth
from reports.site import Summary, render_changes, render_shell, static_files


@dataclass(frozen=True)
class Outcome:
    health: Health
    summaries: list[Summary]
    published: Published
    warnings: list[str]


@contextmanager
def refreshing(project: Project, progress: Progress, *, rebuild: bool = False) -> Iterator["Refresh"]:
    """Holds the lock throughout, and announces a run that fails."""
    try:
        with run_lock(project, on_wait=progress) as lock:
            yield Refresh(project, Store.open(project), lock, progress, rebuild)
    except Exception as error:
        announce_failed_run(project, Problem.of(error, project).public)
        raise


@dataclass
class Refresh:
    project: Project
    store: Store
    lock: RunLock
    progress: Progress
    rebuild: bool = False
    on_work: Callable[[], object] = lambda: None  # told whenever a step finds something to do
    faults: dict[str, Problem] = field(default_factory=dict)  # by what failed; the rest of the run goes on
    _ingested: set[str] = field(default_factory=set)
    _statuses: dict[str, TableStatus] = field(default_factory=dict)
    _analyses: dict[ReportKind, Analysis] = field(default_factory=dict)

    def ingest(self, table: str, days: Days | None = None) -> None:
        """Once a run. `days` are read again, if the table has days."""
        if table in self._ingested:
            return
        self.lock.check()
        self._ingested.add(table)
        days = days if TABLES[table].timed else None
        on_work = partial(self._begin_work, for_charts=table in KINDS["feature"].main_tables)
        self._statuses[table] = take_in(
            self.project, self.store, table, self.progress, on_work, days=days, rebuild=self.rebuild
        )
        if failure := self.status(table).failure:
            self.faults[source_subject(table)] = Problem.mistake(without_secrets(failure, self.project))

    def status(self, table: str) -> TableStatus:
        if table not in self._statuses:
            self._statuses[table] = self.store.status(table)
        return self._statuses[table]

    def source(self, table: str) -> SourceHealth:
        return source_at(datetime.now(UTC), self.project, source_health(self.project, self.status(table)))

    def analysis(self, kind: ReportKind) -> Analysis:
        if kind not in self._analyses:
            self.lock.check()
            self._analyses[kind] = self._analyse(kind)
        return self._analyses[kind]

    @cached_property
    def pages(self) -> Pages:
        analyses = [self.analysis(kind) for kind in KINDS.values()]
        self.lock.check()
        if any(analysis.redone for analysis in analyses):
            self.progress("Drawing pages")
        pages = render_pages(self.project, self.store.cache("pages"), self._last_good, analyses)
        for shown in pages.shown.values():
            if shown.problem and shown.problem != self.analysis(shown.kind).halted:
                self.faults[report_subject(shown.kind, shown.name)] = shown.problem
        return pages

    def publish(self) -> Outcome:
        health, site = self._health(), site_info(self.project)
        summaries = [page.summary for _, page in sorted(self.pages.rendered.items())]
        shell = static_files() | render_shell(summaries, with_hold(health, self.store.blobs), site)
        published = publish(
            self.project,
            self.store.blobs,
            self.lock,
            self.pages.files() | {path: SiteFile.of(content) for path, content in shell.items()},
            self._provenance(),
            lambda history: render_changes(history, site),
            complete=health.state != "failed",
        )
        save_health(self.project, health)
        undelivered = announce_run(self.project, self.store, health, published.changes)
        return Outcome(health, summaries, published, _warnings(health, published, undelivered))

    def _analyse(self, kind: ReportKind) -> Analysis:
        # After a backfill of requests alone, today's requests without today's events would understate every metric.
        for table in kind.tables:
            self.ingest(table)
        if failed := failed_sources(map(self.status, kind.tables)):
            return Analysis(kind, self.store.cache(kind.folder), halted=failed)
        has_rows = any(self.status(table).rows_stored for table in kind.main_tables)
        # A rebuild is the user's word that rows which are gone should be forgotten.
        if not has_rows and not self.rebuild and (emptied := emptied_sources(kind, self.project, self._last_good)):
            analysis = Analysis(kind, self.store.cache(kind.folder), halted=emptied)
        else:
            analysis = analyse(kind, self.project, self.store, has_rows, partial(self._begin_analysing, kind))
        if analysis.halted:
            self.faults[f"The {kind.name} reports"] = analysis.halted
        self.faults |= {report_subject(kind, name): problem for name, problem in analysis.broken.values()}
        return analysis

    def _begin_analysing(self, kind: ReportKind) -> None:
        self.progress(f"Analysing {kind.folder}")
        self._begin_work(for_charts=kind.has_charts)

    def _begin_work(self, *, for_charts: bool) -> None:
        if for_charts:
            engine.start()
        self.on_work()

    @cached_property
    def _last_good(self) -> dict[str, Rendered]:
        return last_good_pages(self.store.cache("pages"))

    @property
    def _tables_in_use(self) -> list[str]:
        return [table for table in TABLES if table in self.project.sources or self.status(table).rows_stored]

    def _health(self) -> Health:
        analyses = [self.analysis(kind) for kind in KINDS.values()]
        now = datetime.now(UTC).replace(microsecond=0)
        return health_at(
            now,
            self.project,
            checked_at=now,
            sources=[self.source(table) for table in self._tables_in_use],
            reports=report_health(self.pages, analyses, self.project),
            notes=[note for analysis in analyses for note in analysis.notes],
        )

    def _provenance(self) -> Provenance:
        inputs = {table: input_of(self.store.contents(table)) for table in self._tables_in_use}
        return provenance_of(self.project, inputs, dashboards_fingerprint(self.project, self.store))


def _warnings(health: Health, published: Published, undelivered: str | None) -> list[str]:
    stale = [trouble.sentence for trouble in troubles_of(health) if trouble.state == "stale"]
    edited = published.restored and f"Put back what had been edited on the site: {', '.join(published.restored[:5])}"
    lines = [*stale, *remarks_on(health), published.withheld, edited, undelivered]
    return list(dict.fromkeys(line for line in lines if line))

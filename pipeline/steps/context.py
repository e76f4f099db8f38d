"""What every step is given: the project, its store, and the lock that keeps two runs apart."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from pipeline.config.project import Project
from pipeline.publish.lock import RunLock, refuse_store_in_site, run_lock
from pipeline.store.status import TableStatus
from pipeline.store.store import Store
from pipeline.workers import stop_processes

Log = Callable[[str], None]


@dataclass(frozen=True)
class RunContext:
    project: Project
    store: Store
    lock: RunLock
    log: Log
    statuses: dict[str, TableStatus] = field(default_factory=dict)  # which stay true while the lock is held

    def status(self, table: str) -> TableStatus:
        if table not in self.statuses:
            self.statuses[table] = self.store.status(table)
        return self.statuses[table]

    def logging_to(self, log: Log) -> "RunContext":
        return replace(self, log=log)

    def has_rows(self, tables: tuple[str, ...]) -> bool:
        return any(self.status(table).rows_stored for table in tables)


@contextmanager
def open_run(project: Project, log: Log = lambda line: None) -> Iterator[RunContext]:
    """Waits for any other run on the same store or site, and holds their locks until the block ends."""
    refuse_store_in_site(project)
    store = Store.open(project)  # This comes first, so that no lock is written to a place that is refused as a store.
    with run_lock(project, on_wait=log) as lock:
        try:
            yield RunContext(project, store, lock, log)
        finally:
            stop_processes()

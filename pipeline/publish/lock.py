"""The lock that a run holds on the store and on the site, from before it reads until it has published.

Runs therefore take turns, and each publishes what it read during its own turn: an older one cannot overwrite a newer.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.config.project import Project, in_bucket
from pipeline.errors import UserError
from pipeline.publish.lease import Lease
from pipeline.store.blobs import open_blobs

STORE_LOCK = "lock"
SITE_LOCK = ".readout-lock"


@dataclass(frozen=True)
class RunLock:
    leases: list[Lease]

    def check(self) -> None:
        """Raises if the run stalled for so long that another took over. A folder's lock cannot be lost."""
        for lease in self.leases:
            lease.check()


@contextmanager
def run_lock(project: Project, on_wait: Callable[[str], None] = lambda message: None) -> Iterator[RunLock]:
    """Waits for any other run that uses the same store or the same site. To give up, raise in `on_wait`."""
    store, site = project.locate(project.store), project.locate(project.publish)
    refuse_store_in_site(project)
    leases = []
    with ExitStack() as held:
        # Always the store first, so that no two runs can each hold what the other waits for.
        for key, place in ((STORE_LOCK, store), (SITE_LOCK, site)):
            say_once = cache(partial(on_wait, f"Waiting for another run that is using {place}"))
            if in_bucket(place):
                lease = Lease(open_blobs(place), key)
                lease.acquire(say_once)
                held.callback(lease.release)
                leases.append(lease)
            else:
                held.callback(_lock_file(Path(place) / key, say_once).release)
        yield RunLock(leases)


def _lock_file(path: Path, on_wait: Callable[[], None]) -> FileLock:
    """The operating system lets go of this lock when its process ends, however it ends."""
    lock = FileLock(path, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        on_wait()
        lock.acquire()
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise UserError(
            f"Cannot write to {path.parent}: {error.strerror}. `store` and `publish` must be folders that you can "
            "write to, or s3:// addresses."
        ) from None
    return lock


def refuse_store_in_site(project: Project) -> None:
    store, site = project.locate(project.store), project.locate(project.publish)
    inner, outer = (Path(place) if in_bucket(place) else Path(place).resolve() for place in (store, site))
    if inner.is_relative_to(outer):
        raise UserError(
            f"The store ({store}) is inside the site ({site}), where readers could fetch user ids from it. "
            "Give `store` and `publish` separate places."
        )

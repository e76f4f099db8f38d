"""What the last run left for `readout status`."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from pipeline.config.project import Project, in_bucket
from pipeline.store.blobs import Folder, open_blobs
from pipeline.store.cache import Cache
from pipeline.store.layout import MARKER
from reports.models.health import Health

_LAST = "last"
_FAILED_RUN = "failed-run"


class FailedRun(BaseModel):
    """The last run ended before it had published."""

    at: datetime
    reason: str
    announced: bool


def save_health(project: Project, health: Health) -> None:
    _cache(project).put(_LAST, health.to_json())


def last_health(project: Project) -> Health | None:
    with suppress(FileNotFoundError, ValidationError):
        return Health.model_validate_json(_cache(project).get(_LAST))
    return None


def local_folder(project: Project) -> Path:
    """Returns the folder for what this machine keeps about a project."""
    store = project.locate(project.store)
    return project.folder / ".readout" if in_bucket(store) else Path(store)


def failed_run(project: Project) -> FailedRun | None:
    with suppress(OSError, ValidationError):
        return FailedRun.model_validate_json(Folder(str(local_folder(project))).get(_FAILED_RUN))
    return None


def save_failed_run(project: Project, run: FailedRun | None) -> None:
    """It is kept on this machine, since the bucket or the catalog may be what failed."""
    folder = Folder(str(local_folder(project)))
    if not in_bucket(project.store) and not folder.path(MARKER).exists():
        return  # The folder is not a store, and may have been refused as one.
    with suppress(OSError):
        if run:
            folder.put(_FAILED_RUN, run.model_dump_json().encode())
        else:
            folder.delete([_FAILED_RUN])


def _cache(project: Project) -> Cache:
    return Cache(open_blobs(project.locate(project.store)), "health")

"""What the last run left for `readout status`."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from pipeline.config.project import Project, in_bucket
from pipeline.store.blobs import Folder, open_blobs
from pipeline.store.layout import MARKER
from reports.models.health import Health

_HEALTH = "health.json"
_HEALTH_IN_FORMAT_2 = "cache/health/last"
_FAILED_RUN = "failed-run"


class FailedRun(BaseModel):
    """The last run ended before it had published."""

    at: datetime
    reason: str
    announced: bool


def save_health(project: Project, health: Health) -> None:
    open_blobs(project.locate(project.store)).put(_HEALTH, health.to_json())


def last_health(project: Project) -> Health | None:
    for key in (_HEALTH, _HEALTH_IN_FORMAT_2):
        with suppress(FileNotFoundError, ValidationError):
            return Health.model_validate_json(open_blobs(project.locate(project.store)).get(key))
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

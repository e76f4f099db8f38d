"""What went wrong, in words for the operator and in words for anyone."""

import errno
import re
import traceback
from urllib.parse import unquote

from polars.exceptions import PanicException
from pydantic import BaseModel, Field

from pipeline.config.project import Project
from pipeline.errors import UserError
from pipeline.publish.lease import LockLostError
from pipeline.store.outages import is_outage
from pipeline.store.parts import DamagedPartError
from pipeline.store.status import publishable

# What a step catches. A panic inside Polars is no Exception.
FAULTS = (Exception, PanicException)

_PASSWORD = re.compile(r"://[^:/\s]*:(\S+)@|(?:password|pwd)=([^&;\s]+)", re.IGNORECASE)
_HIDDEN = "***"


class Problem(BaseModel):
    """Only `public` is ever saved, since the details may quote rows."""

    public: str  # for the site and the webhook
    detail: str = Field("", exclude=True)  # for the terminal and Dagster's log
    trace: str = Field("", exclude=True)  # of an unexpected error
    users_mistake: bool = Field(False, exclude=True)
    transient: bool = Field(False, exclude=True)  # an outage, which may be over by the next attempt
    repairable: bool = Field(False, exclude=True)  # damage in the store, which running the steps again repairs

    @classmethod
    def mistake(cls, message: str) -> "Problem":
        return cls(public=publishable(message), detail=message, users_mistake=True)

    @classmethod
    def of(cls, error: BaseException, project: Project) -> "Problem":
        message = without_secrets(str(error), project)
        if isinstance(error, UserError):
            flags = {"transient": is_outage(error), "repairable": isinstance(error, DamagedPartError)}
            return cls.mistake(message).model_copy(update=flags)
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            full = "The disk is full. Free some space and run again; nothing that was stored is lost."
            return cls(public=full, detail=full)
        if isinstance(error, ConnectionError | LockLostError):  # The words are our own, but they name the store.
            return cls(
                public="The store or the site could not be reached. The next run tries again.",
                detail=f"{message}. Nothing is lost: run again.",
                transient=isinstance(error, ConnectionError),
            )
        # A library's message may quote the rows that it was working on, so it is never published.
        cause = error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
        first_line = message.strip().partition("\n")[0]
        return cls(
            public=f"Readout met an unexpected error ({cause}). The run's log has the details.",
            detail=f"{type(error).__name__}: {first_line}",
            trace=without_secrets("".join(traceback.format_exception(error)), project),
        )


def fit_to_publish(text: str, project: Project) -> str:
    """Returns the text without secrets or absolute paths."""
    return publishable(without_secrets(text, project))


def without_secrets(text: str, project: Project) -> str:
    """Returns the text without the project's database passwords and its webhook."""
    databases = [project.database, *(source.database for sources in project.sources.values() for source in sources)]
    passwords = {found[1] or found[2] for url in databases if url for found in _PASSWORD.finditer(url)}
    secrets = passwords | set(map(unquote, passwords))
    if project.notify:
        secrets.add(project.notify.webhook.get_secret_value())
    for secret in sorted(secrets, key=len, reverse=True):
        # Only as a whole word, so that the password "post" leaves "postgresql" readable.
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", _HIDDEN, text)
    return text

"""Whether a file is a live log, which deserves a schedule, or an export of the past, which would only look stale."""

from contextlib import suppress
from datetime import UTC, datetime

from pipeline.config.operations import Freshness
from pipeline.config.project import Project
from pipeline.config.sources import Source
from pipeline.errors import UserError
from pipeline.ingest.drafting.draft import Draft
from pipeline.ingest.read import read_source_file


def is_growing(draft: Draft) -> bool:
    """Whether its last file has a row that the default limits of freshness call recent."""
    limit, path = getattr(Freshness(), draft.table.name, None), draft.look.path
    if limit is None or "time" not in draft.found:
        return False
    since = datetime.now(UTC) - limit
    if path.stat().st_mtime < since.timestamp():
        return False
    # A download of old rows is a new file, so only the rows can tell.
    source = Source.model_validate({"path": str(path), **draft.settings()})
    with suppress(UserError):
        batches = read_source_file(path, draft.table, source, Project(), name=str(path))
        return any((batch.rows["time"] > since).any() for batch in batches)
    return True

"""What the Changes page shows: the last few snapshots, and before those the ones in which a conclusion changed."""

from contextlib import suppress

from pydantic import ValidationError

from pipeline.publish.files import SiteFiles, report_folders
from reports import paths
from reports.models.changes import ROUTINE, ChangeHistory, Changes

HISTORY = "changes/history.json"  # each snapshot hands its history on to the next in this file
_RECENT, _OLDER, _CHANGES_EACH = 5, 20, 40


def history_after(changes: Changes, previous: SiteFiles, files: SiteFiles) -> ChangeHistory:
    entries = [_abridged(changes, _CHANGES_EACH)]
    with suppress(KeyError, ValidationError):  # one that another release wrote in another shape is not carried on
        earlier = ChangeHistory.model_validate_json(previous[HISTORY].read()).entries
        entries += [entry for entry in earlier if entry.changes]
    older = [entry for entry in entries[_RECENT:] if any(change.kind not in ROUTINE for change in entry.changes)]
    return ChangeHistory(
        entries=entries[:_RECENT] + [_abridged(entry, _CHANGES_EACH // 4) for entry in older[:_OLDER]],
        pages=sorted(map(paths.page_of, report_folders(files))),
    )


def _abridged(changes: Changes, most: int) -> Changes:
    """Returns an entry that is fit to publish: short, and without the notes."""
    omitted = changes.omitted + len(changes.changes[most:])
    return changes.model_copy(update={"notes": [], "changes": changes.changes[:most], "omitted": omitted})

"""`readout forget`: taking rows out of the store for good."""

from collections import Counter
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.options import DEFAULT_CONFIG, ConfigOption
from pipeline.cli.terminal import is_interactive, say
from pipeline.errors import UserError, did_you_mean
from reports import formats

if TYPE_CHECKING:
    from pipeline.config.project import Project
    from pipeline.store.store import Store

_DAY = ["%Y-%m-%d"]
_NAMED = 5


def forget(
    users: Annotated[
        list[str] | None, typer.Argument(metavar="USER", help="Users to erase, and to keep out of later reads.")
    ] = None,
    files: Annotated[
        list[str] | None,
        typer.Option(
            "--file", metavar="PATH", help="Drop the rows kept from this deleted or overwritten file, or pattern."
        ),
    ] = None,
    first: Annotated[
        datetime | None,
        typer.Option("--from", formats=_DAY, metavar="DAY", help="Drop the rows that no source holds, from this day."),
    ] = None,
    last: Annotated[
        datetime | None, typer.Option("--to", formats=_DAY, metavar="DAY", help="The last day to drop.")
    ] = None,
    expired: Annotated[
        bool, typer.Option("--expired", help="Delete the rows that are older than `retention`.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Delete users' data, expired rows, or rows kept from deleted files. Asks first."""
    from pipeline.config.load import load_project
    from pipeline.publish.lock import run_lock
    from pipeline.store.store import Store

    if [bool(users), bool(files or first or last), expired].count(True) != 1:
        raise UserError("Give one of: users; --file, or --from and --to; --expired.")
    if bool(first) != bool(last) or (first and last and first > last):
        raise UserError("Give both --from and --to, with the earlier day first.")
    project = load_project(config)
    store = Store.open(project)
    with run_lock(project, on_wait=say):
        if users:
            _forget_users(project, store, users, yes)
        elif expired:
            _forget_expired(project, store, yes)
        else:
            names = [name for path in files or () for name in _stored_names(project, path)]
            _forget_gone_rows(store, names, (first.date(), last.date()) if first and last else None, yes)


def _forget_users(project: "Project", store: "Store", users: list[str], yes: bool) -> None:
    from pipeline.store.layout import PREVIEW_STORE
    from pipeline.store.removal import forget_users, of_users, user_keys
    from pipeline.store.store import Store

    keys = user_keys([user.strip() for user in users])
    found = {removal.table: removal.rows(store, "user_key") for removal in of_users(keys)}
    for table, rows in found.items():
        if len(rows):
            say(f"{table}: {formats.count(sum(rows['len']), 'row')}")
    seen = {key for rows in found.values() for key in rows["user_key"]}
    if unseen := [user for key, user in keys.items() if key not in seen]:
        say(f"No stored row has the user {formats.some(unseen, _NAMED)}. Ids must match exactly.")
    _confirm(
        f"This erases {formats.count(len(keys), 'user')} permanently, and leaves them out of every later read.", yes
    )
    forget_users(store, keys)
    if (project.folder / PREVIEW_STORE).exists():
        forget_users(Store.open(project.model_copy(update={"store": PREVIEW_STORE, "database": None})), keys)
    say("Erased. The next run updates the reports. Your source files and backups are as they were.")


def _forget_gone_rows(store: "Store", names: list[str], days: tuple[date, date] | None, yes: bool) -> None:
    from pipeline.store.removal import of_gone_files
    from pipeline.tables import TABLES

    due = []
    for removal in of_gone_files(store, names, days):
        files, counts = store.contents(removal.table).files, Counter[str]()
        for file, count in removal.rows(store).select("file", "len").rows():
            counts[files[file].name] += count
        if counts:
            say(f"{removal.table}: {formats.count(counts.total(), 'row')} from {formats.some(sorted(counts), _NAMED)}")
        for part in removal.damaged:
            say(f"{removal.table}: up to {formats.count(part.rows, 'row')} in the damaged part {part.key}")
        if counts or removal.damaged:
            due.append(removal)
    if not due:
        stays = "Rows that a source still holds stay: delete them there, run, and then forget what is kept."
        if days:
            raise UserError(f"No rows of those days are kept from gone files. {stays}")
        gone = [name for table in TABLES for name in store.status(table).vanished]
        raise UserError(f"No rows are kept from a gone file named {names[0]}.{did_you_mean(names[0], gone)} {stays}")
    _confirm("No source holds these rows any more, so they are deleted permanently.", yes)
    for removal in due:
        removal.apply(store)
    say("Dropped. The next run updates the reports.")


def _forget_expired(project: "Project", store: "Store", yes: bool) -> None:
    from pipeline.retention.expiry import expire, plan_expiry

    if not project.retention:
        raise UserError(
            "No rows expire, since the project file has no `retention`. Add one, such as `retention: 400d`."
        )
    expiry = plan_expiry(project, store)
    if expiry.held_by:
        say(f"The running test of {expiry.held_by} keeps its rows.")
    say(f"Expired: {expiry.described(project)}." if expiry.rows else "No rows have expired yet.")
    _confirm(
        f"From now on, rows are deleted permanently after {expiry.days} days. Finished periods keep their figures.", yes
    )
    expire(project, store, expiry)
    say("Done. Runs now keep to this retention.")


def _stored_names(project: "Project", path: str) -> list[str]:
    """A file is known by its path from the project file, and may be typed as seen from the current folder."""
    absolute = Path(path).expanduser().absolute()
    inside = absolute.is_relative_to(project.folder)
    return [path, (absolute.relative_to(project.folder) if inside else absolute).as_posix()]


def _confirm(loss: str, yes: bool) -> None:
    if yes:
        return
    if not is_interactive():
        raise UserError(f"{loss} Add --yes to go ahead.")
    typer.confirm(f"{loss} Go ahead?", abort=True)

"""`readout rollback`: an earlier snapshot back on the site."""

from typing import Annotated

import typer

from pipeline.cli.options import DEFAULT_CONFIG, ConfigOption
from pipeline.cli.terminal import say
from pipeline.errors import UserError


def rollback(
    snapshot: Annotated[
        str | None, typer.Argument(metavar="ID", help="A snapshot's id or id prefix, `previous` or `latest`.")
    ] = None,
    release: Annotated[bool, typer.Option("--release", help="End the rollback: publish the latest snapshot.")] = False,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Restore the site to an earlier snapshot, and keep it there until --release."""
    from pipeline.config.load import load_project
    from pipeline.publish.hold import held_notice
    from pipeline.publish.lock import run_lock
    from pipeline.publish.publisher import address_of
    from pipeline.publish.rollback import end_rollback, roll_back
    from pipeline.publish.snapshots import Archive
    from pipeline.steps.health import publish_health
    from pipeline.store.blobs import open_blobs

    if (snapshot is not None) == release:
        raise UserError("Give either a snapshot's id, from `readout snapshots`, or --release.")
    project = load_project(config)
    store = open_blobs(project.locate(project.store))
    # Looked up before any wait for the lock, during which `previous` could come to mean another.
    wanted = None if snapshot is None else Archive(store).find(snapshot)
    with run_lock(project, on_wait=say) as lock:
        if wanted:
            roll_back(project, store, lock, wanted)
            say(held_notice(wanted.id))
        elif latest := end_rollback(project, store, lock):
            say(f"Released. The site shows snapshot {latest.id}, and runs publish again.")
        else:
            say("The site is not rolled back.")
        publish_health(project, lock)
    say(address_of(project))

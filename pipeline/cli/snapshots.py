"""`readout snapshots`: the published history."""

import json
from typing import Annotated

import typer

from pipeline.cli.options import DEFAULT_CONFIG, ConfigOption
from pipeline.cli.terminal import print_table, say


def snapshots(
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with inputs and configuration.")] = False,
) -> None:
    """List the snapshots of the site, newest first."""
    from pipeline.config.load import load_project
    from pipeline.publish.hold import held_notice, read_hold
    from pipeline.publish.snapshots import NO_SNAPSHOTS, Archive
    from pipeline.store.blobs import open_blobs
    from reports import formats

    project = load_project(config)
    store = open_blobs(project.locate(project.store))
    kept = Archive(store).readable()[::-1]
    hold = read_hold(store)
    held = hold.snapshot if hold else None
    if as_json:
        records = [one.model_dump(mode="json", exclude={"files"}) | {"held": one.id == held} for one in kept]
        say(json.dumps(records, indent=1, sort_keys=True))
    elif not kept:
        say(NO_SNAPSHOTS)
    else:
        marks = {kept[0].id: "latest", held: "held"}
        rows = [
            (one.id, marks.get(one.id, ""), formats.minute(one.created, project.zone), one.version, one.summary)
            for one in kept
        ]
        print_table(("Snapshot", "", "Created", "Version", "Changes"), rows)
        if held:
            say(f"\n{held_notice(held)}", colour="yellow")

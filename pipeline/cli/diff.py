"""`readout diff`: what changed between two snapshots or two sites."""

from datetime import UTC
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.options import DEFAULT_CONFIG, ConfigOption
from pipeline.cli.terminal import say
from pipeline.errors import UserError

if TYPE_CHECKING:
    from pipeline.publish.diff.sites import SiteVersion
    from reports.models.changes import Changes

_FIGURES_SHOWN = 20
_SIDE = "A snapshot's id, or a site's folder or s3:// address."


class Format(StrEnum):
    text = "text"
    markdown = "markdown"
    json = "json"


def diff(
    old: Annotated[str | None, typer.Argument(metavar="OLD", help=f"{_SIDE} Default: previous.")] = None,
    new: Annotated[str, typer.Argument(metavar="NEW", help=_SIDE)] = "latest",
    form: Annotated[Format, typer.Option("--format", help="Markdown suits a pull request.")] = Format.text,
    every: Annotated[bool, typer.Option("--all", help=f"List every figure, not the top {_FIGURES_SHOWN}.")] = False,
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit with 1 if any report changed.")] = False,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Show what changed between two snapshots or sites, most important first."""
    from pipeline.publish.diff.writing import as_markdown, as_text

    changes = _changes(old, new, config)
    if form is Format.json:
        typer.echo(changes.to_json(), nl=False)
    else:
        say((as_text if form is Format.text else as_markdown)(changes, None if every else _FIGURES_SHOWN))
    if exit_code and any(change.kind != "health" for change in changes.changes):
        raise typer.Exit(1)


def _changes(old: str | None, new: str, config: Path) -> "Changes":
    from pipeline.config.load import load_project
    from pipeline.publish.diff.sites import changes_between, version_of
    from pipeline.publish.snapshots import Archive
    from pipeline.store.blobs import open_blobs

    old_site, new_site = _site(old) if old else None, _site(new)
    if old_site and new_site:  # which need no project
        return changes_between(old_site, new_site, UTC)
    project = load_project(config)
    archive = Archive(open_blobs(project.locate(project.store)))

    def snapshot(name: str) -> "SiteVersion":
        return version_of(archive, archive.find(name))

    newer = new_site or snapshot(new)
    is_first = old is None and archive.next_number == 2
    return changes_between(None if is_first else old_site or snapshot(old or "previous"), newer, project.zone)


def _site(name: str) -> "SiteVersion | None":
    """Returns None for a name that may be a snapshot's."""
    from pipeline.config.project import in_bucket
    from pipeline.publish.diff.sites import site_at
    from pipeline.publish.snapshots import could_name_snapshot

    if in_bucket(name):
        return site_at(name, name)
    if could_name_snapshot(name) and not Path(name, "index.html").exists():
        return None
    if not Path(name).is_dir():
        raise UserError(f"{name!r} is neither a site's folder nor a snapshot. `readout snapshots` lists the ids.")
    return site_at(str(Path(name).absolute()), name)

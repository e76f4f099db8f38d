"""`readout init`: a project file to start from, drafted from the user's own files if there are any."""

from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli.options import DEFAULT_CONFIG, ConfigOption
from pipeline.cli.terminal import say
from pipeline.errors import UserError

Paths = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="PATH",
        help="Data files, or a coding agent's folder such as ~/.claude. Any other folder gets a blank project.",
    ),
]


def init(paths: Paths = None, config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Create readout.yaml, with sources and starter metrics drafted from your data files."""
    from pipeline.ingest.drafting.exports import holds_transcripts
    from pipeline.ingest.drafting.project_file import SCHEMA_FILE, blank_project, drafted_project
    from pipeline.schemas import shipped_schema

    files = [file for path in paths or [] for file in _matching(path)]
    if not files and holds_transcripts(Path()):
        files = [Path()]
    # A coding agent's folder is data to read, and any other folder is the place for a new project.
    elif len(files) == 1 and (not holds_transcripts(files[0]) if files[0].is_dir() else _names_a_folder(files[0])):
        config, files = files[0] / config.name, []
    if config.exists():
        raise UserError(f"{config} already exists, and was left as it is. Move it, or name another file with -c.")
    draft = drafted_project(files, config.resolve().parent) if files else blank_project(config.resolve().parent)
    written = {config: draft.text, config.with_name(SCHEMA_FILE): shipped_schema("project")}
    written |= {config.parent / name: text for name, text in draft.dashboards.items()}
    for path, text in written.items():
        if not path.exists():
            _write(path, text)
    for line in draft.summary:
        say(line)
    for guess in draft.guesses:
        say(f"Check: {guess}", colour="yellow")
    option = "" if config == DEFAULT_CONFIG else f" -c {config}"
    first = "" if files else "add your files under `sources`, then run "
    say(f"Wrote {config}. Next: {first}`readout check{option}`, and `readout run{option}`.", colour="green")


def _names_a_folder(path: Path) -> bool:
    return not (path.exists() or path.suffix)


def _matching(path: Path) -> list[Path]:
    """A pattern that the shell left alone, as on Windows, stands for its files."""
    if path.exists() or "*" not in str(path):
        return [path]
    return sorted(Path(path.anchor).glob(str(path.relative_to(path.anchor)))) or [path]


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Choose another folder.") from None

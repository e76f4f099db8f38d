"""`--runs-dir`, with which a command needs no project file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from pipeline.config.project import Project

RunsDirOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Read a GlossoGen folder of runs. No project file is needed.")
]


def project_for(context: typer.Context, config: Path, runs_dir: Path | None) -> "Project":
    """Beside --runs-dir, a project file is read only if it is named: it then gives prices, keyed files and tokens."""
    source = context.get_parameter_source("config")
    if runs_dir and source and source.name == "DEFAULT":
        from pipeline.config.project import Project

        return Project()
    from pipeline.config.load import load_project

    return load_project(config)

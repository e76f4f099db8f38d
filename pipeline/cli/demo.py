"""`readout demo`: a sample project, written and run."""

import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from pipeline.allocators import tune_allocators
from pipeline.cli.run import print_answers, run
from pipeline.cli.terminal import complain, say


def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")] = Path("readout-demo"),
    dagster: Annotated[bool, typer.Option("--dagster", help="Run it in Dagster, so `readout ui` shows it.")] = False,
) -> None:
    """Create a sample project with synthetic data, and build its site."""
    tune_allocators()

    from pipeline.config.load import load_project
    from pipeline.demo.folder import forget_snapshots, stores_only_demo_data, write_demo

    say(f"Writing a sample project with synthetic data to {folder}")
    config = write_demo(folder, end=datetime.now(UTC).replace(microsecond=0))
    project = load_project(config)
    # An earlier demo's rows and reports have other dates. Its rows would stay, as a rotated log's do, and every one
    # of its periods would be reported as changed.
    if afresh := stores_only_demo_data(project):
        forget_snapshots(project)
    if dagster:
        _run_in_dagster(config, rebuild=afresh)
    else:
        run(config=config, rebuild=afresh, yes=afresh)


def _run_in_dagster(config: Path, rebuild: bool) -> None:
    from pipeline.assets.service import refresh_once
    from pipeline.config.load import load_project
    from pipeline.publish.publisher import address_of
    from pipeline.steps.context import open_run
    from pipeline.steps.health import measure_health
    from pipeline.steps.render import last_rendered

    say("Running it in Dagster")
    project = load_project(config)
    if failures := refresh_once(config, project, rebuild=rebuild):
        complain("\n".join(failures))
        raise typer.Exit(1)
    with open_run(project) as context:
        rendered = last_rendered(context)
        print_answers(rendered.summaries, measure_health(context, rendered))
    say(f"To see the run: {shlex.join(['readout', 'ui', '--config', str(config)])}")
    say(f"Site: {address_of(project)}", bold=True)

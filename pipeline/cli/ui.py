"""`readout ui`: the Dagster UI and daemon for this project, with the schedule on."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.allocators import tune_allocators
from pipeline.cli.options import DEFAULT_CONFIG, ConfigOption
from pipeline.cli.terminal import complain, say
from pipeline.errors import UserError

if TYPE_CHECKING:
    from pipeline.assets.service import DagsterService
    from pipeline.config.project import Project

_SECONDS_BETWEEN_LOOKS = 5


def ui(
    config: ConfigOption = DEFAULT_CONFIG,
    port: Annotated[int, typer.Option("--port", min=1, max=65535, metavar="PORT", help="On localhost only.")] = 3000,
) -> None:
    """Run the pipeline on its schedule, with Dagster's UI for backfills and freshness."""
    tune_allocators()  # Dagster's runs inherit the settings.

    from pipeline.assets.service import dagster_service
    from pipeline.assets.tables import first_day
    from pipeline.config.load import load_project
    from pipeline.health.record import last_health

    project = load_project(config)
    loaded = (project, first_day(project))
    say("Starting Dagster")
    with _until_interrupted(), dagster_service(config, project, port) as service:
        while not service.answers():
            _pause(service, 0.3)
        say(_next_run(project))
        if not last_health(project):
            say("Nothing has been published yet. To publish without waiting, run `readout run` in another terminal.")
        say(f"Dagster: {service.address} (Ctrl-C stops it)", bold=True)
        _follow_edits(service, config, loaded)
    say("Stopped.")


@contextmanager
def _until_interrupted() -> Iterator[None]:
    # SIGINT too: a shell's background job ignores it, and Dagster, inheriting that, would then ignore SIGTERM.
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    handlers = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _follow_edits(service: "DagsterService", config: Path, loaded: object) -> None:
    """Every run reads the project file anew. The schedule, the limits and the range of days need a reload."""
    from pipeline.assets.tables import first_day
    from pipeline.config.load import load_project

    complaint = None
    while True:
        _pause(service, _SECONDS_BETWEEN_LOOKS)
        try:
            project = load_project(config)
            current = (project, first_day(project))
        except (UserError, OSError) as error:
            if complaint != str(error):
                complain(f"Runs will fail until this is fixed: {error}")
            complaint = str(error)
            continue
        if (complaint or current != loaded) and service.reload():
            say(f"Reloaded. {_next_run(project)}")
            loaded, complaint = current, None


def _pause(service: "DagsterService", seconds: float) -> None:
    time.sleep(seconds)
    if service.process.poll() is not None:
        complain(f"Dagster has stopped. Its log is {service.log}")
        raise typer.Exit(1)


def _next_run(project: "Project") -> str:
    from pipeline.config.operations import next_tick
    from reports import formats

    due = next_tick(project.schedule, datetime.now(project.zone))
    return f"The next run is at {formats.minute(due, project.zone)}." if due else "The schedule is `manual`."

"""`readout decide`: recording a decision, with the figures that it rests on."""

import os
from datetime import UTC, datetime
from typing import Annotated, Literal

import typer

from pipeline.cli.options import DEFAULT_CONFIG, ConfigOption
from pipeline.cli.terminal import say
from pipeline.errors import UserError


def decide(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A feature, a card experiment or an evaluation.")],
    by: Annotated[str, typer.Option(metavar="WHO", help="Who decided. It is shown on the site.")],
    why: Annotated[str, typer.Option(metavar="TEXT", help="The reason. It is shown on the site.")],
    ship: Annotated[str | None, typer.Option(metavar="VARIANT", help="Use this variant from now on.")] = None,
    keep: Annotated[bool, typer.Option("--keep", help="Keep the baseline.")] = False,
    kind: Annotated[
        Literal["feature", "experiment", "evaluation"] | None,
        typer.Option(metavar="KIND", help="feature, experiment or evaluation, if several have this name."),
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overrule an earlier decision on the same test.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Decide on a report that is out of date, and say so.")] = False,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Record a decision under decisions/, with the figures that the site shows now."""
    from pipeline.config.load import load_project
    from pipeline.decisions.advice import is_about_latest_test
    from pipeline.decisions.files import read_decisions, write_decision
    from pipeline.decisions.record import decision_on, settings_of
    from pipeline.steps.context import open_run
    from pipeline.steps.published_report import published_report
    from reports import formats
    from reports.decision_wording import choice_of, on_recommendation, saving_of

    if (ship is not None) == keep:
        raise UserError("Give either --ship VARIANT or --keep.")
    if not by.strip() or not why.strip():
        raise UserError("--by and --why must not be empty.")
    project, now = load_project(config), datetime.now(UTC)
    with open_run(project, say) as run:
        found = published_report(run, name, kind, now)
        settings = settings_of(project, found.report) if found.has_todays_settings else {}
        record = decision_on(
            found.report, ship, by=by.strip(), why=why.strip(), now=now, settings=settings, warnings=found.warnings
        )
        if found.warnings and not force:
            raise UserError(f"{' '.join(found.warnings)} To decide on what the site shows anyway, add --force.")
        earlier = [file for file in read_decisions(project)[0] if is_about_latest_test(file.record, found.report)]
        if earlier and not replace:
            raise UserError(
                f"This test is already decided, in {earlier[0].name}. To overrule that and keep it on record, add "
                "--replace. If it was a slip, delete the file."
            )
        path = write_decision(project, record)

    figures = record.figures
    say(f"{record.name}: {choice_of(record.ship, figures.baseline)}", bold=True)
    say(figures.answer + (f" Data up to {formats.minute(figures.as_of, project.zone)}." if figures.as_of else ""))
    say(on_recommendation(record), colour="yellow" if record.against_recommendation else None)
    if figures.monthly_saving_usd is not None:
        say(f"With all traffic, it {saving_of(figures.monthly_saving_usd)}.")
    for warning in figures.warnings:
        say(warning, colour="yellow")
    say(f"\nWrote {os.path.relpath(path)}. Review and commit it, and the next run publishes it.")
    if record.kind == "feature":
        say("Readout moves no traffic. Change the split where users are assigned, and add it to `routing`.")

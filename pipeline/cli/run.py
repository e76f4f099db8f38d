"""`readout run`: ingest what changed, analyse, render and publish."""

import shlex
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from pipeline.allocators import tune_allocators
from pipeline.cli.options import DEFAULT_CONFIG, ConfigOption
from pipeline.cli.terminal import complain, is_interactive, say
from pipeline.errors import UserError
from pipeline.store.layout import PREVIEW_STORE
from reports.kinds import KINDS

if TYPE_CHECKING:
    from pipeline.config.project import Project
    from pipeline.health.problems import Problem
    from pipeline.steps.ingest import DayRange
    from pipeline.steps.publish import RunOutcome
    from reports.models.health import Health
    from reports.summary import Summary

_DAY = ["%Y-%m-%d"]
_MOST_ANSWERS = 20


def run(
    config: ConfigOption = DEFAULT_CONFIG,
    first: Annotated[
        datetime | None,
        typer.Option("--from", formats=_DAY, metavar="DAY", help="Backfill from this day, such as 2026-10-01."),
    ] = None,
    last: Annotated[
        datetime | None,
        typer.Option("--to", formats=_DAY, metavar="DAY", help="The backfill's last day. Default: today."),
    ] = None,
    rebuild: Annotated[
        bool,
        typer.Option(
            "--rebuild",
            help="Rebuild the store from the sources, losing the rows of deleted files. To drop a single file's rows, "
            "use `readout forget`.",
        ),
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Confirm --rebuild, or a new `retention` setting.")] = False,
    preview: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Build a trial site here. The real site and store are untouched."),
    ] = None,
) -> None:
    """Ingest what changed, analyse it, and publish the site."""
    tune_allocators()

    from pipeline.config.load import load_project
    from pipeline.health.problems import FAULTS, Problem
    from pipeline.steps.run import run_steps

    real = load_project(config)
    project = _previewed(real, preview) if preview else real
    days = _days(project, first, last)
    if rebuild:
        _confirm_rebuild(days, yes)
    if days:
        _progress(f"Reading {days[0]} to {days[1]} again, and whatever is new")
    try:
        # A preview shows the sources as they are now, whatever an earlier preview read.
        outcome, failures = run_steps(
            project, _progress, days=None if preview else days, rebuild=rebuild or bool(preview), agreed=yes
        )
    except KeyboardInterrupt:
        complain("Stopped. Nothing stored is lost, and the next run will catch up.")
        raise
    except FAULTS as error:
        _fail({"The run": Problem.of(error, project)})
    print_answers(outcome.summaries, outcome.health)
    for warning in outcome.warnings:
        say(warning, colour="yellow")
    if preview:
        _print_preview(real, preview, outcome)
    else:
        _print_address(project, outcome)
    if failures:
        _fail(failures)


def _progress(line: str) -> None:
    with suppress(BrokenPipeError):  # a run goes on when whoever was watching has gone
        say(line)


def _previewed(project: "Project", folder: Path) -> "Project":
    if folder.resolve() == Path(project.locate(project.publish)).resolve():
        raise UserError(f"{folder} is where the project publishes. Give --preview another folder.")
    left_alone = dict.fromkeys(("database", "notify", "cluster", "site_url", "analyst"))
    return project.model_copy(update={"publish": str(folder.resolve()), "store": PREVIEW_STORE, **left_alone})


def _days(project: "Project", first: datetime | None, last: datetime | None) -> "DayRange | None":
    if first is None:
        if last:
            raise UserError("--to needs --from, the first day to read again.")
        return None
    days = first.date(), (last or datetime.now(project.zone)).date()
    if days[0] > days[1]:
        raise UserError(f"--from ({days[0]}) is after {'--to' if last else 'today'} ({days[1]}). Name an earlier day.")
    return days


def _confirm_rebuild(days: "DayRange | None", yes: bool) -> None:
    loss = (
        "A rebuild permanently drops every stored row that the sources do not hold today, such as those of rotated "
        "logs. To drop only one file's rows, use `readout forget --file`."
    )
    if days:
        raise UserError("--rebuild reads every day. Leave it out to backfill a range, or leave out --from and --to.")
    if yes:
        return
    if not is_interactive():
        raise UserError(f"{loss} Add --yes to go ahead.")
    typer.confirm(f"{loss} Go ahead?", abort=True)


def _fail(failures: dict[str, "Problem"]) -> NoReturn:
    for subject, problem in failures.items():
        complain(f"{subject} failed: {problem.detail}", trace=problem.trace)
    raise typer.Exit(2 if all(problem.users_mistake for problem in failures.values()) else 1)


def print_answers(every: list["Summary"], health: "Health") -> None:
    behind = {report.page for report in health.reports if report.state == "out_of_date"}
    say()
    for kind in KINDS.values():
        if summaries := [summary for summary in every if summary.kind == kind.name]:
            say(kind.title, bold=True)
        for summary in summaries[:_MOST_ANSWERS]:
            mark = " (out of date)" if summary.path in behind else ""
            line = f"{summary.answer}{mark}" if kind.single else f"{summary.name}{mark}: {summary.answer}"
            for sentence in (line, *summary.news[:_MOST_ANSWERS]):
                say("  " + " ".join(sentence.split()))
        if len(summaries) > _MOST_ANSWERS:
            say(f"  and {len(summaries) - _MOST_ANSWERS:,} more")
    if every:
        say()
    elif not health.reports:
        say("No reports yet. They come from `requests`, `runs` and `trials` under `sources`, and from dashboards/.")


def _print_preview(real: "Project", folder: Path, outcome: "RunOutcome") -> None:
    site = real.locate(real.publish)
    say(f"The site is untouched. To compare the two: {shlex.join(['readout', 'diff', site, str(folder)])}")
    say(f"Preview: {outcome.published.address}", bold=True)


def _print_address(project: "Project", outcome: "RunOutcome") -> None:
    published = outcome.published
    if published.changes:
        say(f"Published snapshot {published.snapshot}. {published.changes.summary}")
    elif not published.withheld:
        say("No report has changed.")
    say(f"Site: {f'{project.site_url}/index.html' if project.site_url else published.address}", bold=True)

"""`readout status`: how fresh each source and report is."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import typer

from pipeline.cli.options import DEFAULT_CONFIG, ConfigOption
from pipeline.cli.terminal import print_table, say
from reports.kinds import KINDS

if TYPE_CHECKING:
    from pipeline.config.project import Project
    from reports.models.health import Health


def status(config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Show how fresh each source and report is. Exits with 1 if one is stale or failing."""
    from pipeline.config.load import load_project
    from pipeline.health.alerts import remarks_on
    from pipeline.health.status import alert_sentences, current_health

    project = load_project(config)
    now = datetime.now(UTC)
    health = current_health(project, now)
    remarks, alerts = remarks_on(health) if health else [], alert_sentences(project, health, now)
    if health:
        _print_tables(project, health, now)
    for remark in remarks:
        say(remark, colour="yellow")
    for alert in alerts:
        say(alert, colour="red")
    if alerts:
        raise typer.Exit(1)
    if health and (health.held or any(report.flaws for report in health.reports)):
        say("Nothing is stale or failing, but read the notes above.", colour="yellow")
    else:
        say("All is well.", colour="green")


def _print_tables(project: "Project", health: "Health", now: datetime) -> None:
    from reports import formats

    def when(moment: datetime | None) -> str:
        if not moment:
            return formats.DASH
        span = formats.in_words(abs(now - moment))
        age = (
            "just now" if abs(now - moment) < timedelta(minutes=1) else f"in {span}" if moment > now else f"{span} ago"
        )
        return f"{formats.minute(moment, project.zone)} ({age})"

    say(f"Last run: {when(health.checked_at)}\n")
    sources = [
        (
            source.table,
            source.state,
            formats.count(source.rows_read),
            formats.count(source.rows_set_aside),
            when(source.newest_row),
            formats.in_words(source.limit) if source.limit else formats.DASH,
        )
        for source in health.sources
    ]
    print_table(("Source", "State", "Rows", "Set aside", "Newest row", "Stale after"), sources, right={2, 3})
    say()
    if health.reports:
        reports = [
            (one.name, KINDS[one.kind].noun, one.state.replace("_", " "), when(one.as_of)) for one in health.reports
        ]
        print_table(("Report", "Kind", "State", "Newest row"), reports)
        say()

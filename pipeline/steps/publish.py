"""The publish step: adds Home, the lists and Health to the rendered pages, and brings the site up to date."""

from dataclasses import dataclass
from datetime import UTC
from functools import partial

import xxhash

from pipeline.dashboards.saved import saved_dashboards
from pipeline.health.alerts import alerts_of, remarks_on
from pipeline.health.announce import announce_run
from pipeline.health.record import save_health
from pipeline.health.status import with_hold
from pipeline.publish.files import SiteFile
from pipeline.publish.provenance import Provenance, input_of, provenance_of
from pipeline.publish.publisher import Published, publish_files
from pipeline.steps.context import RunContext
from pipeline.steps.health import measure_health, publish_health, tables_in_use
from pipeline.steps.render import last_rendered, site_files, site_info
from reports.models.health import Health
from reports.site import render_changes, render_shell, static_files, with_notice
from reports.summary import Summary


@dataclass(frozen=True)
class RunOutcome:
    health: Health
    summaries: list[Summary]
    published: Published
    warnings: list[str]


def publish(run: RunContext) -> RunOutcome:
    """Publishes what was last rendered, records health, and tells the webhook what is new."""
    project, rendered = run.project, last_rendered(run)
    health, summaries = measure_health(run, rendered), rendered.summaries
    site = site_info(project, [summary.kind for summary in summaries])
    files = site_files(run, rendered)
    shell = static_files() | render_shell(summaries, with_hold(project, health), site)
    for report in health.reports:
        if report.page and report.is_behind:
            shell[report.page] = with_notice(files[report.page].read(), report, site)
    published = publish_files(
        project,
        run.store.blobs,
        run.lock,
        files | {path: SiteFile.of(content) for path, content in shell.items()},
        _provenance(run, health),
        partial(render_changes, site=site),
        complete=health.state != "failed",
    )
    save_health(project, health)
    undelivered = announce_run(project, run.store, health, published.changes)
    if published.withheld:  # Health must then link to the sections that the site really has.
        publish_health(project, run.lock)
    return RunOutcome(health, summaries, published, _warnings(health, published, undelivered))


def _provenance(run: RunContext, health: Health) -> Provenance:
    inputs = {table: input_of(run.store.contents(table)) for table in tables_in_use(run)}
    dashboards = sorted((one.group, one.id, one.version) for one in saved_dashboards(run.project, run.store))
    provenance = provenance_of(run.project, inputs, xxhash.xxh3_64_hexdigest(repr(dashboards).encode()))
    provenance.alerts = alerts_of(health)
    provenance.as_of = max((report.as_of.astimezone(UTC) for report in health.reports if report.as_of), default=None)
    return provenance


def _warnings(health: Health, published: Published, undelivered: str | None) -> list[str]:
    stale = [alert.sentence for alert in alerts_of(health) if alert.state == "stale"]
    edited = published.restored and f"Put back what had been edited on the site: {', '.join(published.restored[:5])}"
    lines = [*stale, *remarks_on(health), published.withheld, edited, undelivered]
    return list(dict.fromkeys(line for line in lines if line))

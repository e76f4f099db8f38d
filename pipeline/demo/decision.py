"""The demo's recorded decision, on a test that ended weeks ago. Its figures come from the demo's own data."""

from datetime import timedelta
from tempfile import TemporaryDirectory

from pipeline.config.project import Project
from pipeline.decisions.files import read_decisions, write_decision
from pipeline.decisions.record import decision_on, settings_of
from pipeline.ingest.sync import sync_table
from pipeline.store.store import Store
from pipeline.traffic.report import feature_reports

_FEATURE, _VARIANT, _TEAM = "ticket-triage", "lean-prompt", "Support tools team (synthetic)"


def write_demo_decision(project: Project) -> None:
    """It takes the place of an earlier demo's, whose data had other dates."""
    for file in read_decisions(project)[0]:
        if file.record.by == _TEAM:
            (project.folder / file.name).unlink()
    data = project.folder / "data"
    sources = {
        "requests": {"path": str(data / f"requests-{_FEATURE}.parquet")},
        "events": {"path": str(data / f"events-{_FEATURE}.csv"), "columns": {"name": "event", "time": "occurred_at"}},
        "routing": {"path": str(data / f"routing-{_FEATURE}.csv")},
    }
    with TemporaryDirectory(prefix="readout-") as scratch:
        settings = {"store": scratch, "sources": sources, "prices": project.prices, "features": project.features}
        alone = Project.model_validate(settings | {"timezone": project.timezone})
        store = Store.open(alone)
        for table in sources:
            sync_table(alone, store, table)
        (report,) = feature_reports(alone, store)
    ended = report.tests[-1].end or report.as_of
    why = "More replies are sent, and each costs less."
    settings = settings_of(project, report)
    write_decision(
        project, decision_on(report, _VARIANT, by=_TEAM, why=why, now=ended + timedelta(hours=1), settings=settings)
    )

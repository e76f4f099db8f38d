"""An asset for each table. Those whose rows have a time are partitioned by day.

A day is materialised when its rows have changed. So a freshness policy fails on a source that has gone quiet, however
many runs succeed over it.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from functools import partial

import dagster as dg

from pipeline.assets.resources import Mount
from pipeline.assets.step import DATA_VERSION_TAG, Metadata, StepResult, link_to, materialisation, step_asset
from pipeline.config.project import Project
from pipeline.health.record import last_health
from pipeline.health.sources import source_failures, source_health
from pipeline.health.staleness import is_quiet, source_at
from pipeline.steps.context import RunContext
from pipeline.steps.ingest import DayRange, ingest
from pipeline.tables import TABLES, Table
from reports import formats, paths
from reports.kinds import KINDS

# A run with this tag reads only what is new. Any other run is a backfill, which also reads its days again.
NEW_ROWS_TAG = "readout/whatever_is_new"
READABLE, RECENT = "readable", "newest_row_is_recent"

_CHECKS = {
    READABLE: "Its sources could be read. If not, the reports that need it keep their last good page.",
    RECENT: "Its newest row is within the limit set under `freshness`, which a backfill of an old day cannot fake.",
}
_NO_ROWS = "no rows"
_DAY_VERSION = "day "  # begins the data version of a day that has rows


def table_assets(mount: Mount, upstream: Mapping[str, Sequence[dg.AssetKey]]) -> Iterator[dg.AssetsDefinition]:
    """Every table has an asset, with or without a source, so that adding a source needs no restart."""
    project = mount.project
    days = dg.DailyPartitionsDefinition(first_day(project).isoformat(), timezone=project.timezone, end_offset=1)
    for name, table in TABLES.items():
        has_source = name in project.sources
        limit = project.freshness.limit(name, project.schedule) if has_source else None
        due = f" New rows are due within {formats.in_words(limit)}." if limit else ""
        spec = dg.AssetSpec(
            mount.key(name),
            description=table.description + (due if has_source else " The project file names no source for it."),
            group_name=mount.name("tables" if has_source else "tables_without_a_source"),
            deps=[dg.AssetDep(key, partition_mapping=dg.AllPartitionMapping()) for key in upstream.get(name, ())],
            partitions_def=days if table.timed else None,
            freshness_policy=dg.FreshnessPolicy.time_window(fail_window=limit) if limit else None,
            metadata={"dagster/column_schema": _schema(table)},
        )
        checks = [dg.AssetCheckSpec(check, asset=spec.key, description=_CHECKS[check]) for check in _check_names(table)]
        yield step_asset(mount, spec, partial(_ingest, mount, table), checks)


def table_dependency(mount: Mount, table: str) -> dg.AssetDep:
    return dg.AssetDep(mount.key(table), partition_mapping=dg.AllPartitionMapping() if TABLES[table].timed else None)


def first_day(project: Project) -> date:
    """Returns where the partitions begin: with the month of the oldest row, and last month at the latest."""
    health = last_health(project)
    moments = [source.oldest_row for source in health.sources if source.oldest_row] if health else []
    oldest = min([*moments, datetime.now(UTC) - timedelta(days=31)])
    return oldest.astimezone(project.zone).date().replace(day=1)


def _ingest(
    mount: Mount, table: Table, context: dg.AssetExecutionContext, run: RunContext, rebuild: bool
) -> StepResult:
    backfill = _backfill_days(context) if table.timed else None
    status = ingest(run, table.name, backfill, rebuild=rebuild)
    now = datetime.now(UTC)
    source = source_at(now, run.project, source_health(run.project, status))
    passed = {READABLE: source.state != "failed", RECENT: not is_quiet(now, source)}
    checks = [
        dg.AssetCheckResult(
            check_name=name, passed=passed[name], metadata={} if passed[name] else {"cause and fix": source.problem}
        )
        for name in _check_names(table)
    ]
    if failures := source_failures(run.project, status):
        return StepResult(None, checks=checks, failures=failures)
    if status.intake.rows_read:
        _read_companions(mount, table, context, run)
    metadata = {
        "dagster/row_count": status.rows_stored,
        "files": status.files,
        "rows set aside": status.rows_set_aside,
        **({"newest row": dg.MetadataValue.timestamp(status.newest)} if status.newest else {}),
        "health page": link_to(run.project, paths.HEALTH),
    }
    result = StepResult(run.store.fingerprint(table.name), metadata, checks)
    if table.timed:
        days = {
            day.isoformat(): (_DAY_VERSION + version, rows)
            for day, (version, rows) in run.store.day_fingerprints(table.name).items()
        }
        result.changed_days = partial(_changed_days, context, days, metadata)
        if backfill and backfill[0] == backfill[1]:
            result.version, _ = days.get(backfill[0].isoformat(), (_NO_ROWS, 0))
    return result


def _read_companions(mount: Mount, table: Table, context: dg.AssetExecutionContext, run: RunContext) -> None:
    """Reads the tables that this run leaves out and that share a report with this one.

    After a backfill of requests alone, today's requests without today's events would understate every metric.
    """
    companions = {name for kind in KINDS.values() if table.name in kind.tables for name in kind.tables}
    in_run = context.job_def.asset_layer.selected_asset_keys
    for name in run.project.sources:
        if name in companions and mount.key(name) not in in_run:
            ingest(run, name)


def _changed_days(
    context: dg.AssetExecutionContext, days: dict[str, tuple[str, int]], metadata: Metadata
) -> Iterator[dg.AssetMaterialization]:
    """Yields the days whose rows differ from what Dagster last recorded, whoever read them, and those it shows red."""
    key, instance, partitions = context.asset_key, context.instance, context.assets_def.partitions_def
    assert partitions
    tags = instance.event_log_storage.get_latest_tags_by_partition(
        key, dg.DagsterEventType.ASSET_MATERIALIZATION, [DATA_VERSION_TAG]
    )
    recorded = {day: found[DATA_VERSION_TAG] for day, found in tags.items()}
    changed = {day for day, (version, _) in days.items() if recorded.get(day) != version}
    emptied = {day for day, version in recorded.items() if version.startswith(_DAY_VERSION) and day not in days}
    states = instance.get_status_by_partition(key, partitions.get_partition_keys(), partitions) or {}
    failed = {day for day, state in states.items() if state and state.name == "FAILED"}
    for day in sorted(changed | emptied | failed):
        version, rows = days.get(day, (_NO_ROWS, 0))
        yield materialisation(key, version, metadata | {"dagster/partition_row_count": rows}, day)


def _backfill_days(context: dg.AssetExecutionContext) -> DayRange | None:
    if NEW_ROWS_TAG in context.run.tags or not (context.has_partition_key or context.has_partition_key_range):
        return None
    days = context.partition_key_range
    return date.fromisoformat(days.start), date.fromisoformat(days.end)


def _check_names(table: Table) -> tuple[str, ...]:
    return (READABLE, RECENT) if table.timed else (READABLE,)


def _schema(table: Table) -> dg.TableSchema:
    columns = [
        dg.TableColumn(
            name,
            kind,
            description="Part of the key: of rows that share it, the last wins." if name in table.key else None,
            constraints=dg.TableColumnConstraints(nullable=name not in table.required),
        )
        for name, kind in table.columns.items()
    ]
    families = [dg.TableColumn(f"{prefix}*", "any", "Columns of the source's own.") for prefix in table.families]
    return dg.TableSchema([*columns, *families])

"""The assets as Dagster shows them: tables, reports, the site, and the site as published."""

from datetime import date, timedelta

import dagster as dg

from pipeline.config.project import Project
from pipeline.tables import TABLES, Table
from reports.formats import in_words
from reports.kinds import KINDS

SITE = "site"
PUBLISHED = "published"
READABLE = "readable"
RECENT = "newest_row_is_recent"

# Most days and most tables are empty in any one project, so nothing waits for what is missing.
_FOLLOW = (
    dg.AutomationCondition.eager()
    .without(~dg.AutomationCondition.any_deps_missing())
    .with_label("follows what it is made from")
)


def asset_specs(project: Project, first_day: date) -> list[dg.AssetSpec]:
    """Every table has an asset, with or without a source, so that adding one needs no restart."""
    days = dg.DailyPartitionsDefinition(start_date=first_day.isoformat(), timezone=project.timezone, end_offset=1)
    reports = [
        dg.AssetSpec(
            kind.folder,
            description=kind.description,
            group_name="reports",
            deps=[_every_day_of(TABLES[table]) for table in kind.tables],
            automation_condition=_FOLLOW,
            kinds={"polars"},
        )
        for kind in KINDS.values()
    ]
    return [
        *(_table_spec(project, table, days) for table in TABLES.values()),
        *reports,
        dg.AssetSpec(
            SITE,
            description="Each report's page, drawn again only when the report has changed.",
            group_name="publishing",
            deps=reports,
            automation_condition=_FOLLOW,
        ),
        dg.AssetSpec(
            PUBLISHED,
            description="The site where readers find it, with Home and Health. Each change makes a snapshot.",
            group_name="publishing",
            deps=[SITE],
            automation_condition=_FOLLOW,
        ),
    ]


def check_specs() -> list[dg.AssetCheckSpec]:
    readable = "Its sources could be read. If not, the reports that need it keep their last good page."
    recent = "Its newest row is within the limit set under `freshness`, which a backfill of an old day cannot fake."
    return [
        *(dg.AssetCheckSpec(READABLE, asset=table, description=readable) for table in TABLES),
        *(dg.AssetCheckSpec(RECENT, asset=table.name, description=recent) for table in TABLES.values() if table.timed),
    ]


def _table_spec(project: Project, table: Table, days: dg.DailyPartitionsDefinition) -> dg.AssetSpec:
    in_use = table.name in project.sources
    limit = project.freshness.limit(table.name, project.schedule) if in_use else None
    return dg.AssetSpec(
        table.name,
        description=f"{table.description} {_expectation(in_use, limit)}".strip(),
        group_name="tables" if in_use else "tables_without_a_source",
        partitions_def=days if table.timed else None,
        freshness_policy=dg.FreshnessPolicy.time_window(fail_window=limit) if limit else None,
        metadata={"dagster/column_schema": _schema(table)},
        kinds={"parquet"},
    )


def _expectation(in_use: bool, limit: timedelta | None) -> str:
    if not in_use:
        return "The project file names no source for it."
    return f"New rows are due within {in_words(limit)}." if limit else ""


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


def _every_day_of(table: Table) -> dg.AssetDep:
    return dg.AssetDep(table.name, partition_mapping=dg.AllPartitionMapping() if table.timed else None)

"""The assets' one step. Being one, it holds one lock from the first read to the last write, whatever is selected."""

from collections.abc import Iterator
from datetime import date

import dagster as dg

from pipeline.assets import metadata, tables
from pipeline.assets.errand import THE_RUN, Errand
from pipeline.assets.specs import PUBLISHED, SITE, asset_specs, check_specs
from pipeline.build.intake import Days
from pipeline.build.refresh import Refresh, refreshing
from pipeline.config.project import Project
from pipeline.health.problems import Problem
from pipeline.tables import TABLES
from reports.kinds import KINDS

# Marks a run that reads whatever is new. Any other run of a day or a range is a backfill, which reads those days again.
WHATEVER_IS_NEW = "readout/whatever_is_new"

Event = dg.MaterializeResult[None] | dg.AssetMaterialization | dg.AssetCheckResult


def pipeline_assets(project: Project, first_day: date, errand: Errand) -> dg.AssetsDefinition:
    @dg.multi_asset(
        specs=asset_specs(project, first_day),
        check_specs=check_specs(),
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    def readout(context: dg.AssetExecutionContext) -> Iterator[Event]:
        try:
            with errand.begun or refreshing(project, context.log.info) as refresh:
                yield from _materialise(context, refresh, errand)
            errand.faults = refresh.faults
        except Exception as error:
            errand.faults = {THE_RUN: Problem.of(error, project)}
        # Raised out here, or Dagster would log the original error too, secrets and all.
        if errand.faults:
            accounts = (f"{subject} failed: {why.trace or why.detail}" for subject, why in errand.faults.items())
            raise dg.Failure("\n".join(accounts), allow_retries=False)

    return readout


def _materialise(context: dg.AssetExecutionContext, refresh: Refresh, errand: Errand) -> Iterator[Event]:
    project = refresh.project
    selected = {key.to_user_string() for key in context.selected_asset_keys}
    backfill = _backfill_days(context)

    unannounced = []
    for name, table in TABLES.items():
        if name in selected:
            refresh.ingest(name, errand.days or backfill)
            read = not refresh.status(name).failure
            if read and (backfill if table.timed else name in project.sources):
                yield tables.materialised(refresh, name)
            elif read:
                unannounced.append(name)
                yield from tables.changed_days(refresh, name, context.instance)
        if checks := {key.name for key in context.selected_asset_check_keys if key.asset_key.path == [name]}:
            yield from tables.checks(refresh, name, checks)

    for kind in KINDS.values():
        if kind.folder in selected and not (analysis := refresh.analysis(kind)).halted:
            yield dg.MaterializeResult(kind.folder, metadata=metadata.of_analysis(project, analysis))
    if SITE in selected:
        yield dg.MaterializeResult(SITE, metadata=metadata.of_pages(refresh.pages))
    if PUBLISHED in selected:
        errand.outcome = refresh.publish()
        for warning in errand.outcome.warnings:
            context.log.warning(warning)
        yield dg.MaterializeResult(PUBLISHED, metadata=metadata.of_outcome(project, errand.outcome))

    if refresh.faults:  # Dagster paints red whatever a failed run leaves out, and these had merely nothing new
        for name in (name for name in unannounced if refresh.source(name).state == "ok"):
            facts = metadata.of_table(project, refresh.status(name))
            today = context.partition_key if TABLES[name].timed else None
            yield dg.AssetMaterialization(name, "Nothing new.", facts, today)


def _backfill_days(context: dg.AssetExecutionContext) -> Days | None:
    if context.run.tags.get(WHATEVER_IS_NEW) or not (context.has_partition_key or context.has_partition_key_range):
        return None
    days = context.partition_key_range
    return date.fromisoformat(days.start), date.fromisoformat(days.end)

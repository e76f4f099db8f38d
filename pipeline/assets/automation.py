"""The refresh job, and what starts it under the daemon."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import dagster as dg

from pipeline.assets.resources import Mount
from pipeline.assets.step import DEFER_EVENTS_TAG
from pipeline.assets.tables import NEW_ROWS_TAG
from pipeline.config.operations import MANUAL
from pipeline.health.record import last_health
from pipeline.steps.health import report_failed_run

REFRESH = "refresh"

_ON = dg.DefaultSensorStatus.RUNNING
_UNFINISHED = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
_BUSY = "A refresh is still going, and the next already waits for it."

Job = Any  # Dagster does not export the type of an asset job that is not yet resolved.


def refresh_job(mount: Mount, keys: Sequence[dg.AssetKey]) -> Job:
    """Its steps share one process, and so hold one lock from the first read to the last write."""
    return dg.define_asset_job(
        mount.name(REFRESH),
        dg.AssetSelection.assets(*keys),
        description="Reads what is new, brings the reports up to date, and publishes.",
        executor_def=dg.in_process_executor,
        run_tags={DEFER_EVENTS_TAG: "true"},
    )


def refresh_request(mount: Mount, run_key: str | None = None) -> dg.RunRequest:
    """A run needs a partition, so it names today. It still reads what is new on any day."""
    today = datetime.now(mount.project.zone).date().isoformat()
    return dg.RunRequest(run_key, partition_key=today, tags={NEW_ROWS_TAG: "true"})


def schedules(mount: Mount, job: Job) -> list[dg.ScheduleDefinition]:
    if mount.project.schedule == MANUAL:
        return []

    @dg.schedule(
        name=mount.name("refresh_on_schedule"),
        job=job,
        cron_schedule=mount.project.schedule,
        execution_timezone=mount.project.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def on_schedule(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Carries whatever is new through to the published site."""
        return dg.SkipReason(_BUSY) if _is_busy(context.instance, job) else refresh_request(mount)

    return [on_schedule]


def sensors(
    mount: Mount, job: Job, assets: Sequence[dg.AssetsDefinition], upstream: Sequence[dg.AssetKey]
) -> list[dg.SensorDefinition]:
    keys = [asset.key for asset in assets]

    @dg.sensor(name=mount.name("refresh_on_change"), job=job, default_status=_ON, minimum_interval_seconds=10)
    def on_change(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Starts a refresh after an upstream asset or a backfill, and when a failure was mended outside Dagster."""
        instance = context.instance
        if _is_busy(instance, job):
            return dg.SkipReason(_BUSY)
        seen, latest, causes = json.loads(context.cursor or "{}"), {}, []
        for record in instance.get_asset_records([*upstream, *keys]):
            if event := record.asset_entry.last_materialization_record:
                name = record.asset_entry.asset_key.to_user_string()
                latest[name] = event.storage_id
                if seen.get(name) != event.storage_id:
                    causes.append(instance.get_run_by_id(event.run_id))  # An event may be reported with no run.
        causes = [run for run in causes if not run or run.job_name != job.name]
        if any(run and not run.is_finished for run in causes):
            return dg.SkipReason("A run is still writing what Readout reads.")
        context.update_cursor(json.dumps(latest))
        if causes:
            return refresh_request(mount)
        if failed := _mended_failure(mount, instance, job, keys):
            return refresh_request(mount, run_key=f"after {failed}")
        return dg.SkipReason("Nothing has changed.")

    @dg.run_failure_sensor(name=mount.name("announce_crashes"), default_status=_ON)
    def on_crash(context: dg.RunFailureSensorContext) -> None:
        """Reports a run of Readout's assets that died before it could do so itself."""
        run, failures = context.dagster_run, context.get_step_failure_events()
        if run.job_name != job.name and (run.asset_selection or set()).isdisjoint(keys):
            return
        ours = [event for event in failures if event.step_key in {asset.node_def.name for asset in assets}]
        if not failures or any(event.step_failure_data.user_failure_data is None for event in ours):
            report_failed_run(mount.project, "It could not start, or was killed. Dagster has its log.")

    return [on_change, on_crash]


def _is_busy(instance: dg.DagsterInstance, job: Job) -> bool:
    return instance.get_runs_count(dg.RunsFilter(job_name=job.name, statuses=_UNFINISHED)) >= 2


def _mended_failure(mount: Mount, instance: dg.DagsterInstance, job: Job, keys: Sequence[dg.AssetKey]) -> str | None:
    """Returns the id of Dagster's last run of these assets, if that failed and `readout run` has since succeeded."""
    records = list(instance.get_run_records(dg.RunsFilter(job_name=job.name), limit=1))
    if ids := {id for record in instance.get_asset_records(keys) if (id := record.asset_entry.last_run_id)}:
        records += instance.get_run_records(dg.RunsFilter(run_ids=list(ids)), limit=1)
    last = max(records, key=lambda record: record.storage_id, default=None)
    if not last or not last.dagster_run.is_failure:
        return None
    health = last_health(mount.project)
    since = int(last.end_time or last.update_timestamp.timestamp())
    mended = health and health.state != "failed" and health.checked_at.timestamp() >= since
    return last.dagster_run.run_id if mended else None

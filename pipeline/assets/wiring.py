"""A project's assets, put together for the daemon or for one run in this process."""

import logging
from datetime import datetime

import dagster as dg

from pipeline.assets.automation import REFRESH, schedules, sensors
from pipeline.assets.errand import Errand
from pipeline.assets.pipeline import WHATEVER_IS_NEW, pipeline_assets
from pipeline.config.project import Project
from pipeline.health.record import first_day


def definitions_of(project: Project) -> dg.Definitions:
    job = dg.define_asset_job(REFRESH, description="Reads what is new, brings the reports up to date, and publishes.")
    assets = pipeline_assets(project, first_day(project), Errand())
    return dg.Definitions(
        assets=[assets],
        jobs=[job],
        schedules=schedules(project, assets),
        sensors=sensors(project),
        executor=dg.in_process_executor,
    )


def passing_instance() -> dg.DagsterInstance:
    """One that is thrown away after a run."""
    return dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}})


def materialise_here(project: Project, errand: Errand, instance: dg.DagsterInstance) -> None:
    """Every asset, in this process."""
    today = datetime.now(project.zone).date()
    definitions = dg.Definitions(
        assets=[pipeline_assets(project, today, errand)],
        # The checks only tell Dagster what Health says, and here nobody would read them.
        jobs=[dg.define_asset_job(REFRESH, dg.AssetSelection.all().without_checks())],
        loggers={"console": dg.LoggerDefinition(lambda _: _silence())},
        resources={"io_manager": dg.mem_io_manager},  # no asset has a value, and the default is slow to load
    )
    try:
        definitions.resolve_job_def(REFRESH).execute_in_process(
            run_config={"loggers": {"console": {}}},
            instance=instance,
            partition_key=today.isoformat(),
            tags={WHATEVER_IS_NEW: "true"},
        )
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except dg.Failure:
        pass  # the errand has the faults


def _silence() -> logging.Logger:
    logger = logging.Logger("silence")
    logger.disabled = True
    return logger

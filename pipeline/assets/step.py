"""Turns a step into an asset: retries, failures, checks, and what Dagster records.

A run that someone starts by hand materialises what they asked for, as any asset does. A refresh runs every step, and
most find nothing to do. Dagster skips whatever follows a step that gives no output, so in a refresh each step gives
one, which a tag keeps from being recorded, and then records a materialisation itself if its data version has changed.
Dagster also skips whatever follows a failure. So in a refresh a step shows its failure in a check, and leaves it to the
last step to fail the run, once the other reports and Health are published.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from pipeline.assets.resources import Mount, ReadoutResource
from pipeline.config.project import Project
from pipeline.health.problems import FAULTS, Problem
from pipeline.publish.publisher import address_of
from pipeline.steps.context import RunContext
from pipeline.steps.health import report_failed_run, report_failed_step

DEFER_EVENTS_TAG = "dagster/defer_asset_events"
PUBLISHED = "published"
DATA_VERSION_TAG = "dagster/data_version"
RETRIES = dg.RetryPolicy(max_retries=3, delay=10, backoff=dg.Backoff.EXPONENTIAL)

Metadata = dict[str, Any]
Event = dg.MaterializeResult[None] | dg.AssetMaterialization | dg.AssetCheckResult


@dataclass
class StepResult:
    version: str | None  # None if the step failed as a whole
    metadata: Metadata = field(default_factory=dict)
    checks: list[dg.AssetCheckResult] = field(default_factory=list)
    failures: dict[str, Problem] = field(default_factory=dict)
    # For an asset with partitions, this gives the materialisations of the days that Dagster has not heard of.
    changed_days: Callable[[], Iterator[dg.AssetMaterialization]] | None = None


Step = Callable[[dg.AssetExecutionContext, RunContext, bool], StepResult]  # the last argument is `rebuild`


def step_asset(
    mount: Mount, spec: dg.AssetSpec, step: Step, checks: Sequence[dg.AssetCheckSpec] = ()
) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=mount.name(spec.key.path[-1]),
        specs=[spec],
        check_specs=checks,
        required_resource_keys={mount.resource_key},
        backfill_policy=dg.BackfillPolicy.single_run() if spec.partitions_def else None,
        retry_policy=RETRIES,
    )
    def compute(context: dg.AssetExecutionContext) -> Iterator[Event]:
        resource: ReadoutResource = getattr(context.resources, mount.resource_key)
        run = result = None
        try:
            run = resource.open(context.log.info)
            result = step(context, run, resource.rebuild)
            failures = result.failures
        except FAULTS as error:
            failures = {"The run": Problem.of(error, run.project if run else mount.project)}
        # Failures are raised outside the handler, or Dagster would log the original error too, with any secret in it.
        if any(problem.transient for problem in failures.values()) and context.retry_number < RETRIES.max_retries:
            raise dg.Failure(_describe(failures))
        if not (run and result):
            report_failed_run(
                run.project if run else mount.project, failures["The run"].public, run.lock if run else None
            )
            raise dg.Failure(_describe(failures), allow_retries=False)
        yield from _events(context, spec.key, result)
        last = mount.key(PUBLISHED)
        if is_refresh(context) and last in context.job_def.asset_layer.selected_asset_keys:
            if failures:
                context.log.error(_describe(failures))
            resource.failures.update(failures)
            failures = resource.failures if spec.key == last else {}
        elif failures:
            report_failed_step(run)
        if failures:
            raise dg.Failure(_describe(failures), allow_retries=False)

    return compute


def is_refresh(context: dg.AssetExecutionContext) -> bool:
    return DEFER_EVENTS_TAG in context.run.tags


def materialisation(key: dg.AssetKey, version: str, metadata: Metadata, day: str | None) -> dg.AssetMaterialization:
    return dg.AssetMaterialization(key, partition=day, metadata=metadata, tags={DATA_VERSION_TAG: version})


def link_to(project: Project, page: str) -> dg.MetadataValue[str]:
    """A browser follows no link from a web page to a file or a bucket, so those are given as paths to copy."""
    if project.site_url:
        return dg.MetadataValue.url(f"{project.site_url}/{page}")
    return dg.MetadataValue.path(address_of(project, page))


def _events(context: dg.AssetExecutionContext, key: dg.AssetKey, result: StepResult) -> Iterator[Event]:
    if result.version is not None:
        yield dg.MaterializeResult(metadata=result.metadata, data_version=dg.DataVersion(result.version))
        if result.changed_days:
            yield from result.changed_days()
        elif is_refresh(context) and _recorded_version(context.instance, key) != result.version:
            yield materialisation(key, result.version, result.metadata, None)
    elif is_refresh(context):
        yield dg.MaterializeResult()  # The later steps go on, and publish the failure.
    # The checks come last, since Dagster shows only those that are about the latest materialisation.
    yield from result.checks


def _recorded_version(instance: dg.DagsterInstance, key: dg.AssetKey) -> str | None:
    """Returns None also if a run has failed on the asset since, which only a new materialisation clears."""
    for record in instance.get_asset_records([key]):
        entry = record.asset_entry
        if (event := entry.last_materialization) and entry.last_run_id == event.run_id and event.asset_materialization:
            return (event.asset_materialization.tags or {}).get(DATA_VERSION_TAG)
    return None


def _describe(failures: dict[str, Problem]) -> str:
    return "\n".join(f"{subject} failed: {why.trace or why.detail or why.public}" for subject, why in failures.items())

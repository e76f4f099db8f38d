"""Runs of the shop's assets in this process, as the daemon and the UI would start them."""

import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import dagster as dg
import httpx
import psutil

from pipeline.assets import build_defs
from pipeline.assets.tables import NEW_ROWS_TAG

START = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=5)


def day(offset):
    return (START + timedelta(days=offset)).date().isoformat()


def key(name):
    return dg.AssetKey(["readout", name])


def tick(folder, instance):
    job = build_defs(folder / "readout.yaml").resolve_job_def("readout_refresh")
    tags = {NEW_ROWS_TAG: "true"}
    return job.execute_in_process(instance=instance, partition_key=day(5), tags=tags, raise_on_error=False)


def by_hand(folder, instance, assets, first=None, last=None):
    """Materialises these assets, for a day or a range of days."""
    defs, tags = build_defs(folder / "readout.yaml"), {}
    if last is not None:
        tags = {"dagster/asset_partition_range_start": day(first), "dagster/asset_partition_range_end": day(last)}
    elif first is not None:
        tags = {"dagster/partition": day(first)}
    job = defs.resolve_implicit_global_asset_job_def()
    return job.execute_in_process(
        instance=instance, tags=tags, asset_selection=list(map(key, assets)), raise_on_error=False
    )


def materialised(result, asset):
    events = (event.materialization for event in result.get_asset_materialization_events())
    return {event.partition: event.metadata for event in events if event.asset_key == key(asset)}


def failed_checks(result):
    evaluations = result.get_asset_check_evaluations()
    return {(check.asset_key.path[-1], check.check_name) for check in evaluations if not check.passed}


def failed_steps(result):
    return {event.step_key.removeprefix("readout_") for event in result.get_step_failure_events()}


def red_days(folder, instance, table):
    days = build_defs(folder / "readout.yaml").resolve_asset_graph().get(key(table)).partitions_def
    states = instance.get_status_by_partition(key(table), days.get_partition_keys(), days)
    return sorted(day for day, state in states.items() if state and state.name == "FAILED")


def ask(port, query, **variables):
    body = {"query": query, "variables": variables}
    return httpx.post(f"http://127.0.0.1:{port}/graphql", json=body, timeout=60, trust_env=False).json()


def until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(FileNotFoundError, httpx.TransportError, psutil.NoSuchProcess):
            if condition():
                return
        time.sleep(1)
    raise TimeoutError

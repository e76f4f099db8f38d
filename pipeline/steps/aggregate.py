"""The aggregate step: reduces each day of traffic once, for the reports that read the daily aggregates."""

from pkgutil import resolve_name

from pydantic import BaseModel

from pipeline.health.problems import Problem
from pipeline.health.sources import failed_sources
from pipeline.steps.context import RunContext
from pipeline.steps.index import read_index, write_index
from pipeline.store.cache import digest
from pipeline.traffic.aggregate import aggregate_days, aggregates_key
from pipeline.version import STAGE_VERSIONS

AGGREGATED_TABLES = ("requests", "events", "exposures", "routing")

_CACHE = "aggregate-step"


class AggregateResult(BaseModel):
    key: str = ""  # a digest of all that the aggregates were made from
    problem: Problem | None = None


def aggregate(run: RunContext, *, agreed: bool = False) -> AggregateResult:
    """Applies retention, then aggregates the days that have changed. A fault is returned as the result's `problem`.

    `agreed` is the user's consent to a new or shorter retention.
    """
    run.lock.check()
    project, store, before = run.project, run.store, last_aggregates(run)
    try:
        if project.retention and not failed_sources(map(run.status, AGGREGATED_TABLES)):
            for note in resolve_name("pipeline.retention.expiry:apply_retention")(project, store, agreed=agreed):
                run.log(note)
            run.statuses.clear()
        result = AggregateResult(key=digest(STAGE_VERSIONS["aggregate"], aggregates_key(project, store)))
        if result != before and run.has_rows(("requests", "exposures")):
            aggregate_days(project, store)
    except Exception as error:
        result = AggregateResult(problem=Problem.of(error, project))
    if result != before:
        write_index(store.cache(_CACHE), result)
    return result


def last_aggregates(run: RunContext) -> AggregateResult:
    return read_index(run.store.cache(_CACHE), AggregateResult)

"""The aggregate step: reduces each day of traffic once, for the reports that read the daily aggregates."""

from datetime import date

from pydantic import BaseModel, Field

from pipeline.health.problems import FAULTS, Problem
from pipeline.health.sources import failed_sources
from pipeline.retention.expiry import apply_retention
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
    redone: list[date] = Field([], exclude=True)


def aggregate(run: RunContext, *, agreed: bool = False) -> AggregateResult:
    """Applies retention, then aggregates the days that have changed. A fault is returned as the result's `problem`.

    `agreed` is the user's consent to a new or shorter retention.
    """
    run.lock.check()
    project, store, before = run.project, run.store, last_aggregates(run)
    try:
        if project.retention and not failed_sources(map(run.status, AGGREGATED_TABLES)):
            for note in apply_retention(project, store, agreed=agreed):
                run.log(note)
            run.statuses.clear()
        result = AggregateResult(key=digest(STAGE_VERSIONS["aggregate"], aggregates_key(project, store)))
        if result != before and run.has_rows(("requests", "exposures")):
            result.redone = aggregate_days(project, store).redone
    except FAULTS as error:
        result = AggregateResult(problem=Problem.of(error, project))
    if result != before:
        write_index(store.cache(_CACHE), result)
    return result


def last_aggregates(run: RunContext) -> AggregateResult:
    return read_index(run.store.cache(_CACHE), AggregateResult)

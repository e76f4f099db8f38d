"""The aggregate step: reduces each day of traffic once, for the reports that read the daily aggregates."""

from pydantic import BaseModel

from pipeline.health.problems import Problem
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


def aggregate(run: RunContext) -> AggregateResult:
    """Aggregates the days whose rows or settings have changed. A fault is the result's `problem`."""
    run.lock.check()
    before = last_aggregates(run)
    result = AggregateResult(key=digest(STAGE_VERSIONS["aggregate"], aggregates_key(run.project, run.store)))
    if result != before:
        try:
            if before.key or run.has_rows(("requests", "exposures")):
                aggregate_days(run.project, run.store)
        except Exception as error:
            result.problem = Problem.of(error, run.project)
        write_index(run.store.cache(_CACHE), result)
    return result


def last_aggregates(run: RunContext) -> AggregateResult:
    return read_index(run.store.cache(_CACHE), AggregateResult)

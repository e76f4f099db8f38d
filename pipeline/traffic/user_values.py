"""Each kept user's value of each judged metric: the rows behind Results, for a notebook. Never published."""

import numpy as np
import polars as pl

from pipeline.config.project import Project
from pipeline.errors import UserError, did_you_mean
from pipeline.store.cache import Cache
from pipeline.store.store import Store
from pipeline.traffic.arrays import Array
from pipeline.traffic.daily.records import Bucket
from pipeline.traffic.engine import open_engine
from pipeline.traffic.times import moment
from pipeline.traffic.users.course import Course, read_steps
from pipeline.traffic.users.index import UNKNOWN
from pipeline.traffic.users.ledger import Ledger


def user_values(project: Project, store: Store, feature: str, period: int = -1) -> pl.DataFrame:
    """A row per user, with `user_id`, `variant`, and each metric before capping.

    A ratio has two columns, `<metric>.numerator` and `<metric>.denominator`. Where the unit is the run or the
    request, `unit_key` takes the place of `user_id`, since the store keeps those ids as keys only.
    """
    with open_engine(project, store) as engine:
        if feature not in engine.features:
            raise UserError(f"No request names the feature {feature!r}.{did_you_mean(feature, engine.features)}")
        planner = engine.planner(feature)
        stretches = planner.stretches[1:]
        if not -len(stretches) <= period < len(stretches):
            raise UserError(f"The periods of {feature!r} are numbered 0 to {len(stretches) - 1}, oldest first.")
        course = planner.course(stretches[period], hourly=False, is_judged=True)
        buckets = [Bucket(number, course.buckets) for number in range(course.buckets)]
        tasks = [engine.pool.submit(_bucket_values, course, engine.shelf.cache, bucket) for bucket in buckets]
        values = pl.concat(task.result() for task in tasks)
    if course.feature.unit != "user":
        return values
    window = store.timeline("requests").between(moment(course.steps[0].span.start), moment(planner.now + 1))
    named = values.join(window.user_ids(), left_on="unit_key", right_on="user_key")
    return named.select("user_id", pl.exclude("user_id", "unit_key")).sort("user_id")


def _bucket_values(course: Course, cache: Cache, bucket: Bucket) -> pl.DataFrame:
    ledger = Ledger(course, history=None)
    for step, (stints, events) in zip(course.steps, read_steps(course.steps, cache, bucket), strict=True):
        ledger.advance(step, stints, events)
    rows, variant = ledger.kept_rows()
    key_of_row = np.empty(ledger.size, np.uint64)
    rows_by_key = ledger.row_of[: len(ledger.units)]
    place, _ = seen = np.nonzero(rows_by_key != UNKNOWN)
    key_of_row[rows_by_key[seen]] = ledger.units.keys.take(place)

    columns: dict[str, Array] = {}
    totals = ledger.totals.take(rows, course.totals)
    for key, measure in course.measures.items():
        values = np.empty((measure.width, len(rows)))
        measure.fill(values, totals)
        names = [f"{key}.numerator", f"{key}.denominator"] if measure.denominator else [key]
        columns |= dict(zip(names, values, strict=True))
    names_of_variants = pl.Series(course.variants, dtype=pl.String)
    return pl.DataFrame({"unit_key": key_of_row.take(rows), "variant": names_of_variants.gather(variant), **columns})

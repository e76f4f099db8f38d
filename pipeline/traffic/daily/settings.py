"""The part of the project file that decides how a day is aggregated."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from pipeline.config.conditions import Predicate
from pipeline.config.project import Project
from pipeline.costs.prices import PriceList, price_list
from pipeline.traffic.metrics import BUILT_IN_TOTALS, REQUESTS, Total, column_total, totals_named, totals_of_unknowns

ESTIMATED_COST = column_total("sum", "estimated_usd")
RETRIED = Total("count", where=Predicate("retries", ">", (0.0,)))
WITH_RETRIES = column_total("known", "retries")
WITHOUT_ACCOUNT = Total("count", where=Predicate("account_key", "is null"))
EVENT_SUM, EVENT_VALUED = Total("sum", column="value"), Total("known", column="value")
EVENT_NON_POSITIVE = Total("count", where=Predicate("value", "<=", (0.0,)))

_ALWAYS_SUMMED = (REQUESTS, ESTIMATED_COST, RETRIED, WITH_RETRIES)


@dataclass(frozen=True)
class DaySettings:
    """Its repr stands in cache keys."""

    prices: PriceList
    with_runs: bool  # whether the project has a table of runs, whose cost Spend must not count twice
    per_user: list[Total]  # of requests
    summed: list[Total]  # of requests, by variant, node and status
    charted: list[Total]  # the histograms of requests that metrics name
    units: dict[str, str]  # by feature, where the unit is not the user
    excluded: dict[str, tuple[str, ...]]  # patterns of user ids, by feature
    exact: list[str]  # the features whose requests are kept one by one, since a user's hour is too coarse

    @classmethod
    def of(cls, project: Project, exposed: Iterable[str] = ()) -> Self:
        """`exposed` are the features that the table of exposures names."""
        features = project.features
        named = {name: [each for each in totals_named(one) if each.event is None] for name, one in features.items()}
        totals = [total for own in named.values() for total in own]
        unknown = [each for one in features.values() for each in totals_of_unknowns(one) if each.event is None]
        columns = {"cost_usd", "latency_ms", *(total.column for total in totals if total.column)}
        whole_columns = [column_total(kind, column) for column in columns for kind in ("sum", "known")]
        windowed = [name for name, own in named.items() if any(total.window for total in own)]
        shared = [source for feature in features.values() for source in feature.calls]
        own = [name for name in exposed if name not in features or not features[name].calls]
        whole_columns += [WITHOUT_ACCOUNT] if any(each.unit == "account" for each in features.values()) else []
        return cls(
            prices=price_list(project),
            with_runs="runs" in project.sources,
            per_user=daily_totals([*BUILT_IN_TOTALS, *totals, *unknown]),
            summed=daily_totals(
                [*_ALWAYS_SUMMED, *whole_columns, *(total for total in totals if total.kind != "histogram")]
            ),
            charted=daily_totals(total for total in totals if total.kind == "histogram"),
            units={name: feature.unit for name, feature in features.items() if feature.unit != "user"},
            excluded={name: tuple(each.exclude_users) for name, each in features.items() if each.exclude_users},
            exact=sorted({*windowed, *shared, *own}),
        )


def event_totals(project: Project) -> list[Total]:
    named = (
        total
        for feature in project.features.values()
        for total in (*totals_named(feature), *totals_of_unknowns(feature))
    )
    return daily_totals([EVENT_SUM, EVENT_VALUED, EVENT_NON_POSITIVE, *(t for t in named if t.event is not None)])


def daily_totals(totals: Iterable[Total]) -> list[Total]:
    """One for each column of amounts, since a day knows nothing of windows and keeps all events alike."""
    by_column = {total.amounts: Total(total.kind, None, total.column, total.where) for total in totals}
    return [by_column[name] for name in sorted(by_column)]

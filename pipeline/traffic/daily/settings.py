"""The part of the project file that decides how a day of requests is reduced."""

from dataclasses import dataclass
from typing import Self

from pipeline.config.project import Project
from pipeline.costs.prices import PriceList, price_list
from pipeline.spend.daily import SPEND_COLUMNS
from pipeline.tables import SEGMENT

_ALWAYS_READ = ("time", "feature", "variant", "node", "status", "request_key", "attempt", "user_key", "run_key")


@dataclass(frozen=True)
class DaySettings:
    prices: PriceList
    with_runs: bool
    summed: list[str]  # the call columns whose sums Monitoring needs
    summed_per_user: list[str]
    charted: list[str]  # the call columns of which a metric takes a percentile
    units: dict[str, str]  # by feature, where the unit is not the user
    excluded: dict[str, tuple[str, ...]]  # patterns of user ids, by feature

    @classmethod
    def of(cls, project: Project) -> Self:
        features = project.features
        metrics = [metric for feature in features.values() for metric in feature.metrics.values()]
        percentiles = [term for feature in features.values() for term in feature.percentile_terms]
        judged = [metric for feature in features.values() for metric in feature.judged.values()]
        return cls(
            prices=price_list(project),
            with_runs="runs" in project.sources,
            summed=sorted(
                {"cost_usd", "latency_ms", *(column for metric in metrics for column in metric.call_columns)}
            ),
            summed_per_user=sorted({"cost_usd", *(column for metric in judged for column in metric.call_columns)}),
            charted=sorted({term.column for term in percentiles if term.column}),
            units={name: feature.unit for name, feature in features.items() if feature.unit != "user"},
            excluded={name: tuple(each.exclude_users) for name, each in features.items() if each.exclude_users},
        )

    @property
    def columns(self) -> list[str]:
        """What to read from the store."""
        return list(dict.fromkeys([*_ALWAYS_READ, *self.summed, *SPEND_COLUMNS, SEGMENT]))

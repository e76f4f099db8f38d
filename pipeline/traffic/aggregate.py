"""The step that aggregates each day of logs."""

from dataclasses import dataclass

import polars as pl

from pipeline.config.project import Project
from pipeline.spend.daily import SCHEMAS
from pipeline.store.cache import digest
from pipeline.store.store import Store
from pipeline.traffic.daily.settings import DaySettings
from pipeline.traffic.engine import open_engine


@dataclass(frozen=True)
class DailyAggregates:
    _spend: dict[str, pl.DataFrame]

    def spend_tables(self) -> dict[str, pl.DataFrame]:
        return {name: self._spend.get(name, schema.to_frame()) for name, schema in SCHEMAS.items()}


def aggregate_days(project: Project, store: Store) -> DailyAggregates:
    with open_engine(project, store) as engine:
        return DailyAggregates(engine.pieces.spend)


def aggregates_key(project: Project, store: Store) -> str:
    tables = store.fingerprint("requests", "events", "exposures", "routing")
    return digest(tables, project.timezone, DaySettings.of(project))

"""The project file as a whole."""

import os
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, PrivateAttr, model_validator

from pipeline.config.base import Settings
from pipeline.config.board import Analyst, Board, CardExperiment
from pipeline.config.evaluations import Evaluation
from pipeline.config.features import Feature, Metric
from pipeline.config.keyed_files import KeyedFile
from pipeline.config.operations import Freshness, Notify, Schedule, SiteUrl
from pipeline.config.prices import PriceHistory
from pipeline.config.retention import Retention
from pipeline.config.server import Server
from pipeline.config.snapshots import Snapshots
from pipeline.config.sources import ROW_NUMBER, Sources, TimeZone
from pipeline.tables import NUMBER, TEXT

TableName = Literal[
    "requests", "events", "exposures", "routing", "runs", "usage", "cards", "card_events", "pins", "trials"
]


def in_bucket(place: str) -> bool:
    return place.startswith("s3://")


class Project(Settings):
    title: str = "Readout"
    """Shown at the top of every page."""
    timezone: TimeZone = "UTC"
    """For day boundaries, display, and times that carry no zone, such as Europe/Berlin."""
    schedule: Schedule = "0 * * * *"
    """When `readout ui` runs the pipeline, as a cron expression."""
    store: str = ".readout"
    """Where ingested rows are kept: a folder, or s3://bucket/prefix."""
    publish: str = "site"
    """Where the site goes: a folder, or s3://bucket/prefix."""
    site_url: SiteUrl | None = None
    """Where readers open the site, for links in Dagster and in notifications."""
    database: str | None = None
    """A SQLAlchemy URL for the catalog and saved dashboards. By default, SQLite and files."""
    cluster: str | None = None
    """A Dask scheduler, such as tcp://host:8786, to reduce traffic on."""
    rows_in_memory: Annotated[int, Field(ge=1000)] = 2_000_000
    """How many requests, events or exposures each core takes at once. A larger day is taken in slices."""
    sources: dict[TableName, Sources] = {}
    """Where each table's rows come from."""
    prices: dict[str, PriceHistory] = {}
    """Per model, for rows that have no cost of their own."""
    board: Board = Board()
    experiments: dict[str, CardExperiment] = {}
    """Each card experiment's settings."""
    analyst: Analyst | None = None
    metrics: dict[str, Metric] = {}
    """Definitions that any feature can take by naming them."""
    features: dict[str, Feature] = {}
    """Each feature's success metrics and settings."""
    evaluations: dict[str, Evaluation] = {}
    """Each evaluation's settings."""
    keyed_files: dict[str, KeyedFile] = {}
    """Further files of keyed numbers in a `glossogen` run folder, by metric."""
    retention: Retention = None
    """How long requests, events and exposures are kept, such as 400d. By default, for good."""
    freshness: Freshness = Freshness()
    notify: Notify | None = None
    snapshots: Snapshots = Snapshots()
    server: Server = Server()

    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    @model_validator(mode="before")
    @classmethod
    def _with_shared_metrics(cls, settings: Any) -> Any:
        if not isinstance(settings, dict) or not isinstance(features := settings.get("features"), dict):
            return settings
        shared = settings.get("metrics")
        return settings | {"features": {name: _sharing(each, shared) for name, each in features.items()}}

    @model_validator(mode="after")
    def _tell_sources_what_to_read(self) -> Self:
        numbered = [[one for one in each if ROW_NUMBER in one.columns.values()] for each in self.sources.values()]
        has_many = any(len({one.path for one in each}) > 1 or any(one.is_pattern for one in each) for each in numbered)
        for source in (source for sources in numbered for source in sources):
            source._numbers_rows_by_file = has_many
        for table, sources in self.sources.items():
            for source in sources:
                source._named_columns = tuple(self.named_columns(table))
        return self

    def named_columns(self, table: str) -> list[str]:
        """The stored names of the further columns of a table that metrics read. No others are kept."""
        metrics = [*self.metrics.values(), *(each for one in self.features.values() for each in one.metrics.values())]
        terms = (term for metric in metrics for term in metric.all_terms if term.table == table)
        return sorted({name for term in terms for name in term.columns if name.startswith((NUMBER, TEXT))})

    @property
    def folder(self) -> Path:
        """Where the project file is."""
        return self._folder

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def locate(self, place: str) -> str:
        """An s3:// URL as it is, and any other path made absolute."""
        return place if in_bucket(place) else os.path.normpath(self.folder / Path(place).expanduser())

    def instant(self, moment: date | datetime) -> datetime:
        """A day's start or a time, in UTC. Without a zone of its own it is in the project's."""
        local = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
        return (local if local.tzinfo else local.replace(tzinfo=self.zone)).astimezone(UTC)


def _sharing(feature: Any, shared: Any) -> Any:
    """Puts the shared definitions into a feature's settings. What has the wrong shape is left for validation."""
    if not isinstance(feature, dict) or not isinstance(shared, dict):
        return feature
    metrics = feature.get("metrics")
    if isinstance(metrics, list) and all(isinstance(name, str) for name in metrics):
        metrics = dict.fromkeys(metrics)
    if not isinstance(metrics, dict):
        return feature

    def defined(name: str, own: Any) -> Any:
        own = {} if own is None else own
        if isinstance(own, dict) and isinstance(shared.get(name), dict) and not {"conversion", "value"} & own.keys():
            return shared[name] | own
        return own

    return feature | {"metrics": {name: defined(name, own) for name, own in metrics.items()}}

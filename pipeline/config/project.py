"""The project file as a whole."""

import os
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import PrivateAttr

from pipeline.config.base import Settings
from pipeline.config.board import Analyst, Board
from pipeline.config.features import Feature
from pipeline.config.keyed_files import KeyedFile
from pipeline.config.operations import Freshness, Notify, Schedule, SiteUrl
from pipeline.config.prices import PriceHistory
from pipeline.config.server import Server
from pipeline.config.snapshots import Snapshots
from pipeline.config.sources import Sources, TimeZone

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
    sources: dict[TableName, Sources] = {}
    """Where each table's rows come from."""
    prices: dict[str, PriceHistory] = {}
    """Per model, for rows that have no cost of their own."""
    board: Board = Board()
    analyst: Analyst | None = None
    features: dict[str, Feature] = {}
    """Each feature's success metrics and settings."""
    keyed_files: dict[str, KeyedFile] = {}
    """Further files of keyed numbers in a `glossogen` run folder, by metric."""
    freshness: Freshness = Freshness()
    notify: Notify | None = None
    snapshots: Snapshots = Snapshots()
    server: Server = Server()

    _folder: Path = PrivateAttr(default_factory=Path.cwd)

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

"""A project whose requests come from files that a test then changes."""

from datetime import UTC, datetime, timedelta

import polars as pl

from pipeline.ingest.sync import sync_table
from pipeline.store.parts import row_order
from pipeline.store.store import Store
from tests.support.projects import encode_rows, write_files, write_project

START = datetime(2026, 3, 1, tzinfo=UTC)
ALWAYS = datetime(2000, 1, 1, tzinfo=UTC), datetime(2100, 1, 1, tzinfo=UTC)


def request(hour, **changes):
    """A request with no id. Its latency is its hour, to tell it by."""
    time = (START + timedelta(hours=hour)).isoformat()
    return {"time": time, "feature": "chat", "variant": "a", "user_id": f"u{hour}", "latency_ms": hour} | changes


def requests(*hours, **changes):
    return [request(hour, **changes) for hour in hours]


class Logs:
    def __init__(self, folder, source="logs/*", **settings):
        self.folder = folder
        self.settings = settings
        self.configure(source)

    def configure(self, source, **settings):
        self.settings |= settings
        self.project = write_project(self.folder, {"sources": {"requests": source} if source else {}, **self.settings})

    @property
    def store(self):
        return Store.open(self.project)

    def path(self, name):
        return self.folder / "logs" / name

    def write(self, name, content):
        write_files(self.folder / "logs", {name: content})

    def append(self, name, content):
        if not isinstance(content, bytes):
            content = encode_rows(name, content)
            content = content.partition(b"\n")[2] if ".csv" in name else content
        with self.path(name).open("ab") as file:
            file.write(content)

    def move(self, name, to):
        self.path(name).replace(self.path(to))

    def try_sync(self, **options):
        return sync_table(self.project, self.store, "requests", **options)

    def sync(self, **options):
        status = self.try_sync(**options)
        assert status.failure is None
        return status

    def rows(self, *columns):
        """Those that count, in the order of their files."""
        names, store = [*(columns or ["*"]), "file", "line"], self.store
        days = [day.read(names) for day in store.days("requests")]
        rows = pl.concat(days, how="diagonal") if days else store.timeline("requests").between(*ALWAYS).read(names)
        return rows.with_columns(row_order(store.contents("requests").file_order())).sort("order").drop("file", "line")

    def hours(self):
        return sorted(self.rows("latency_ms")["latency_ms"])

    def parts(self):
        return set(self.store.contents("requests").parts)

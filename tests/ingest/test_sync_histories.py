"""Random histories of logs and exports, played against a plain list of the true rows."""

import gzip
import random
from contextlib import suppress
from itertools import count

import polars as pl
import pytest

from pipeline.ingest.sync import sync_table
from pipeline.store import writer
from pipeline.store.store import Store
from tests.store.kills import Killed, fail_from
from tests.support.logs import START
from tests.support.projects import encode_rows, write_project

HOUR = 3600
ORDERS = {
    "oldest first": lambda row: row["time"],
    "newest first": lambda row: -row["time"],
    "by user": lambda row: row["user_id"],
}


class World:
    """Some logs and one exported table, all sources of one table. Each row's cost or value is a number of its own."""

    def __init__(self, folder, seed, table, ids):
        self.random, self.table, self.ids = random.Random(seed), table, ids
        self.project = write_project(folder, {"sources": {table: "in/*"}})
        self.store, self.folder = Store.open(self.project), folder / "in"
        self.folder.mkdir()
        self.extension = self.random.choice(["jsonl", "csv"])
        self.figure = "value" if table == "events" else "cost_usd"
        self.numbers, self.now = count(1), int(START.timestamp())
        self.writers = [Log(self, "web"), Log(self, "api"), Export(self)]
        self.story = []

    def row(self, time):
        number = next(self.numbers)
        row = {"time": time, "user_id": f"u{self.random.randrange(8)}", self.figure: number}
        id_ = f"id{number}" if self.ids == "all" or (self.ids == "some" and number % 2) else ""
        if self.table == "events":
            return row | {"name": self.random.choice(["buy", "view"]), "event_id": id_}
        if self.table == "runs":
            return row | {"run_id": id_, "experiment": self.random.choice(["first", "second"])}
        return row | {"feature": "chat", "variant": "a", "request_id": id_}

    def new_rows(self, least, most):
        rows = []
        for _ in range(self.random.randint(least, most)):
            self.now += self.random.randint(1, HOUR)
            rows.append(self.row(self.now))
        return rows

    def encoded(self, rows):
        return encode_rows(f"rows.{self.extension}", rows) if rows else b""

    def stored(self):
        if self.table == "runs":
            return sorted(self.store.read("runs")[self.figure])
        days = [day.read([self.figure]) for day in self.store.days(self.table)]
        return sorted(pl.concat(days)[self.figure]) if days else []

    def sync(self):
        if self.random.random() < 0.2:
            with pytest.MonkeyPatch.context() as patch, suppress(Killed):
                fail_from(patch, self.random.randrange(25), Killed())
                sync_table(self.project, self.store, self.table)
            self.store = Store.open(self.project)
        status = sync_table(self.project, self.store, self.table)
        assert status.failure is None, self.story
        return status

    def run(self):
        account = self.sync().account
        true = sorted(row[self.figure] for each in self.writers for row in each.true_rows)
        stored = self.stored()
        assert (set(true) - set(stored), set(stored) - set(true), len(stored)) == (set(), set(), len(true)), self.story
        assert account.stored + account.kept == len(true)

    def step(self):
        who = self.random.choice([*self.writers, self.writers[-1]])
        event = self.random.choice(who.events)
        self.story.append(f"{who.name}: {event.__name__}")
        event()
        if self.random.random() < 0.5:
            self.story.append("run")
            self.run()


class Log:
    def __init__(self, world, name):
        self.world, self.name, self.random = world, name, world.random
        self.path = world.folder / f"{name}.{world.extension}"
        self.true_rows, self.current, self.rotated = [], [], []
        self.events = [self.append, self.append, self.late_row, self.half_line, self.rotate, self.rotate_out_of_sight]
        self.events += [self.copytruncate, self.compress, self.delete_oldest]
        self.append()

    def log(self, rows):
        self.true_rows += rows
        self.current += rows
        self.path.write_bytes(self.world.encoded(self.current))

    def append(self):
        self.log(self.world.new_rows(1, 12))

    def late_row(self):
        self.log([self.world.row(self.world.now - self.random.randint(1, 72 * HOUR))])

    def half_line(self):
        if self.current:
            [row] = self.world.new_rows(1, 1)
            whole = self.world.encoded([*self.current, row])
            self.path.write_bytes(whole[: len(self.world.encoded(self.current)) + 5])
            self.world.run()
            self.log([row])

    def put_aside(self):
        self.rotated.append(self.path.with_name(f"{self.path.name}.{next(self.world.numbers)}"))
        self.rotated[-1].write_bytes(self.path.read_bytes())

    def begin_anew(self):
        self.current = []
        self.random.choice([self.append, self.late_row, lambda: self.log([])])()

    def rotate(self):
        self.put_aside()
        self.begin_anew()

    def rotate_out_of_sight(self):
        self.world.run()
        self.begin_anew()

    def copytruncate(self):
        self.put_aside()
        self.world.run()
        self.begin_anew()

    def compress(self):
        if self.rotated and (plain := self.rotated[-1]).suffix != ".gz":
            self.rotated[-1] = plain.with_name(f"{plain.name}.gz")
            packed = gzip.compress(plain.read_bytes())
            self.rotated[-1].write_bytes(packed[: self.random.choice([len(packed), len(packed) - 9])])
            self.world.run()
            self.rotated[-1].write_bytes(packed)
            plain.unlink()

    def delete_oldest(self):
        if self.rotated:
            self.world.run()
            self.rotated.pop(0).unlink()


class Export:
    """A table of which the latest rows are exported again and again."""

    name = "export"

    def __init__(self, world):
        self.world, self.random = world, world.random
        self.order = ORDERS[self.random.choice(list(ORDERS))]
        self.true_rows, self.paths, self.since = world.new_rows(40, 50), [], 0
        self.events = [self.overwrite, self.half_written, self.under_a_new_name, self.beside_the_last]
        self.events += [self.download_twice, self.correct, self.delete_row, self.late_row]
        self.save(self.new_path())

    def new_path(self, start="export"):
        self.paths.append(self.world.folder / f"{start}-{next(self.world.numbers):05}.{self.world.extension}")
        return self.paths[-1]

    def window(self):
        return sorted((row for row in self.true_rows if row["time"] >= self.since), key=lambda row: row["time"])

    def content(self):
        return self.world.encoded(sorted(self.window(), key=self.order))

    def save(self, path):
        path.write_bytes(self.content())

    def move_on(self):
        """Rows that no run has seen would be lost with their file, whatever the store did."""
        self.world.run()
        self.since = self.random.choice(self.window()[:-30] or self.window()[:1])["time"]
        self.true_rows += self.world.new_rows(1, 15)

    def replace_all(self):
        """Under a name that may sort before the old ones, or under the last one's."""
        old, self.paths = self.paths, []
        for path in old:
            path.unlink()
        self.paths = old[-1:] if self.random.random() < 0.5 else [self.new_path(self.random.choice(["a", "export"]))]
        self.save(self.paths[-1])

    def overwrite(self):
        self.move_on()
        self.save(self.paths[-1])

    def half_written(self):
        self.move_on()
        whole = self.content()
        self.paths[-1].write_bytes(whole[: whole.index(b"\n", self.random.randrange(len(whole))) + 1])
        self.world.sync()
        before = [row[self.world.figure] for row in self.true_rows if row["time"] < self.since]
        assert set(before) <= set(self.world.stored()), self.world.story
        self.save(self.paths[-1])

    def under_a_new_name(self):
        self.move_on()
        self.replace_all()

    def beside_the_last(self):
        self.move_on()
        self.save(self.new_path())

    def download_twice(self):
        self.save(self.new_path())

    def correct(self):
        self.world.run()
        self.random.choice(self.window())[self.world.figure] = next(self.world.numbers)
        self.replace_all()

    def delete_row(self):
        self.world.run()
        self.true_rows.remove(self.random.choice(self.window()[1:-1]))
        self.replace_all()

    def late_row(self):
        self.world.run()
        self.true_rows.append(self.world.row(self.random.randint(self.window()[0]["time"], self.window()[-1]["time"])))
        self.save(self.random.choice([self.new_path, lambda: self.paths[-1]])())


def play(folder, seed, table, ids, steps):
    world = World(folder, seed, table, ids)
    for _ in range(steps):
        world.step()
    world.run()


@pytest.mark.parametrize(("table", "ids"), [("events", "all"), ("requests", "none")])
def test_a_short_history_loses_and_doubles_nothing(tmp_path, table, ids):
    play(tmp_path, 0, table, ids, steps=6)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 3, 5])
@pytest.mark.parametrize(
    ("table", "ids"),
    [("requests", "all"), ("requests", "none"), ("events", "some"), ("events", "none"), ("runs", "all")],
)
def test_any_history_loses_and_doubles_nothing(tmp_path, monkeypatch, table, ids, seed):
    if seed % 3 == 0:  # so that these few rows also take the paths of large parts
        monkeypatch.setattr(writer, "SMALL_PART", 10)
        monkeypatch.setattr(writer, "MOST_HELD_ROWS", 20)
    play(tmp_path, seed, table, ids, steps=25)

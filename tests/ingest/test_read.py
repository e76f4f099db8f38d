import gzip
import json

import polars as pl
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from pipeline.config.project import Project
from pipeline.config.sources import Source
from pipeline.errors import UserError
from pipeline.ingest import limits
from pipeline.ingest.batch import joined
from pipeline.ingest.read import read_inline, read_source_file, read_source_files
from pipeline.tables import TABLES
from tests.support.projects import encode_rows, write_files
from tests.support.reading import NOON, read, read_leniently

HEADER = "time,user_id,name,value\n"


def events(count, **changes):
    return [{"time": NOON, "user_id": f"u{n}", "name": "buy", "value": n + 0.25, **changes} for n in range(count)]


def test_one_percent_of_rows_may_be_set_aside_and_no_more(tmp_path):
    batch = read(tmp_path, "e.csv", events(99) + events(1, time="x"))
    assert (batch.rows.height, batch.rows_read, batch.rejected["line"].to_list()) == (99, 100, [101])
    with pytest.raises(UserError, match=r"(?s)e.csv: 2 of 100 rows.*line 100: `time`"):
        read(tmp_path, "e.csv", events(98) + events(2, time="x"))


@pytest.mark.parametrize(("name", "content"), [("e.csv", ""), ("e.csv", HEADER), ("e.jsonl", "\n"), ("e.json", "[]")])
def test_a_file_with_no_rows_yet_is_no_mistake(tmp_path, name, content):
    batch = read(tmp_path, name, content)
    assert (batch.rows.height, batch.rows_read, batch.rows["user_id"].dtype) == (0, 0, pl.String)


@pytest.mark.parametrize("name", ["e.csv", "e.jsonl"])
def test_a_whole_last_line_needs_no_line_end_but_cannot_be_resumed_after(tmp_path, name):
    batch = read(tmp_path, name, encode_rows(name, events(3)).rstrip())
    assert (batch.rows["value"].to_list(), batch.waiting, batch.position) == ([0.25, 1.25, 2.25], False, None)


@pytest.mark.parametrize(
    ("name", "half"),
    [
        ("e.csv", "2026-03-0"),
        ("e.csv", f"{NOON},u9,bu"),
        ("e.csv", f'{NOON},u9,"two\nlin'),
        ("e.csv", f"{NOON},u9,buy,1e"),
        ("e.jsonl", '{"time": "2026'),
    ],
)
def test_a_half_written_last_line_waits(tmp_path, name, half):
    whole = encode_rows(name, events(2))
    batch = read(tmp_path, name, whole + half.encode())
    assert (batch.rows.height, batch.rows_read, batch.waiting) == (2, 2, True)
    assert batch.position is None or batch.position.bytes == len(whole)


@pytest.mark.parametrize("name", ["e.csv", "e.jsonl"])
def test_a_whole_but_bad_last_line_is_set_aside_rather_than_awaited(tmp_path, name):
    batch = read_leniently(tmp_path, name, encode_rows(name, events(2) + events(1, time="x")).rstrip())
    assert (batch.rejected.height, batch.waiting) == (1, False)


@pytest.mark.parametrize("name", ["e.csv", "e.jsonl"])
def test_a_line_of_something_else_is_not_awaited(tmp_path, name):
    with pytest.raises(UserError):
        read(tmp_path, name, "<html>Not found</html>")


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    name=st.sampled_from(["e.csv", "e.jsonl", "e.csv.gz"]),
    line_end=st.sampled_from([b"\n", b"\r\n"]),
    cuts=st.lists(st.floats(0, 1), max_size=4),
)
@example(name="e.csv", line_end=b"\n", cuts=[0.005])
def test_a_log_read_as_it_grows_equals_one_read_of_it(tmp_path, name, line_end, cuts):
    rows = events(3) + events(2, name='two\n"lines"') + events(3, name="é")
    data = b"\xef\xbb\xbf" + encode_rows(name.removesuffix(".gz"), rows).replace(b"\n", line_end)
    pack = gzip.compress if name.endswith(".gz") else bytes
    options = {"columns": {"event_id": "$row"}}
    kept, position = [], None
    for size in [*sorted(int(cut * len(data)) for cut in cuts), len(data)]:
        batch = read(tmp_path, name, pack(data[:size]), resume=position, **options)
        assert batch.rejected.is_empty()
        kept = [*kept, batch.rows] if position else [batch.rows]
        position = batch.position
    assert pl.concat(kept).equals(read(tmp_path, name, pack(data), **options).rows)
    assert pl.concat(kept).height == len(rows)


def test_a_file_whose_notation_was_inferred_is_read_whole_next_time(tmp_path):
    assert read(tmp_path, "e.csv", events(1, time="13/02/2026")).position is None
    assert read(tmp_path, "e.csv", events(1, time="13/02/2026"), date_order="day_first").position is not None


@pytest.mark.parametrize("name", ["e.csv", "e.jsonl.gz", "e.parquet"])
def test_batches_are_bounded_and_add_up_to_the_file(tmp_path, monkeypatch, name):
    rows = events(40) + events(10, name="two\nlines") + events(50)
    expected = read(tmp_path, name, rows, columns={"event_id": "$row"}).rows
    monkeypatch.setattr(limits, "BATCH_ROWS", 25)
    monkeypatch.setattr(limits, "BLOCK_BYTES", 311)
    source = Source(path=name, columns={"event_id": "$row"})
    batches = list(read_source_file(tmp_path / name, TABLES["events"], source, Project(), name=name))
    assert max(batch.rows.height for batch in batches) <= 25
    assert joined(batches).rows.equals(expected)


def test_small_files_read_together_equal_each_read_alone(tmp_path):
    files = {
        "a.csv": events(3),
        "b.csv": events(200) + events(1, value="x"),
        "c.csv": "Title\n\n" + HEADER + f"\n{NOON},u,buy,1\n",
        "d.csv": events(2, value="1.234"),
        "e.csv": HEADER,
        "f.csv": events(2, value="2,5"),
        "g.jsonl": events(2),
        "h.jsonl": events(2, event_id="e"),
        "i.parquet": events(2),
        "j.parquet": events(2, user_id=7),
        "k.csv": events(80_000),
        "l.csv": HEADER + f"{NOON},u,buy,1",
        "m.csv": HEADER + f'{NOON},"u\nv",buy,1\r\n\n{NOON},u,buy\n',
        "n.csv": HEADER + f'{NOON},u,buy,1\n{NOON},u,"buy\n',
        "o.csv": HEADER + f'{NOON},u,buy",1\n' * 2,
        "p.csv": HEADER + f"{NOON},u,buy,1\n" * 200 + f"{NOON},u,buy,1,2\n",
        "q.csv": HEADER + f"{NOON},u,buy,1\nTotal,,,1\n",
    }
    for chosen in (files, {name: files[name] for name in files if name[0] in "abcmnpq"}):
        alone = [read(tmp_path, name, content) for name, content in chosen.items()]
        paths = [(tmp_path / name, name) for name in chosen]
        together = list(read_source_files(paths, TABLES["events"], Source(path="*"), Project()))
        assert [index for index, _ in together] == list(range(len(chosen)))
        for one, (_, other) in zip(alone, together, strict=True):
            assert other.rows.equals(one.rows) and other.rejected.equals(one.rejected)
            assert (other.rows_read, other.position) == (one.rows_read, one.position)


def test_small_logs_parsed_together_equal_each_read_alone(tmp_path):
    line = json.dumps({"time": NOON, "user_id": "u", "name": "buy"}) + "\n"
    files = {
        "a.jsonl": line * 3000,
        "b.jsonl": "\ufeff" + (line + "\n").replace("\n", "\r\n") * 2,
        "c.jsonl": line * 200 + "broken\n",
        "d.jsonl": line + line.replace("user_id", "User ID") + line.replace("}", ', "value": 2}'),
        "e.jsonl": line + line[:20],
        "f.jsonl": line * 200 + line.replace(NOON, "never"),
        "g.json": line,
        "h.jsonl.gz": line * 2,
        "value=1/i.jsonl": line,
        "value=2/j.jsonl": line,
        "k.jsonl": "",
    }
    alone = [read(tmp_path, name, content) for name, content in files.items()]
    paths = [(tmp_path / name, name) for name in files]
    together = read_source_files(paths, TABLES["events"], Source(path="*"), Project())
    for one, (_, other) in zip(alone, together, strict=True):
        assert other.rows.equals(one.rows) and other.rejected.equals(one.rejected)
        assert (other.rows_read, other.position, other.waiting) == (one.rows_read, one.position, one.waiting)


def test_a_neighbour_does_not_hide_a_mistyped_key(tmp_path):
    write_files(tmp_path, {"a.jsonl": events(1, amount=1), "b.jsonl": events(1, amounts=1)})
    paths = [(tmp_path / name, name) for name in ("a.jsonl", "b.jsonl")]
    with pytest.raises(UserError, match=r"b\.jsonl: there is no column 'amount'"):
        list(read_source_files(paths, TABLES["events"], Source(path="*", columns={"event_id": "amount"}), Project()))


def test_a_neighbour_does_not_settle_a_files_dates(tmp_path):
    write_files(tmp_path, {"a.csv": events(1, time="13/02/2026"), "b.csv": events(1, time="01/02/2026")})
    paths = [(tmp_path / name, name) for name in ("a.csv", "b.csv")]
    with pytest.raises(UserError, match=r"b\.csv: line 2.*date_order"):
        list(read_source_files(paths, TABLES["events"], Source(path="*"), Project()))


def test_inline_rows_are_read_like_a_file():
    rows = [{"time": "2026-03-01", "feature": "f", "variant": 1, "weight": "50%", "origin": True}]
    batch = read_inline(TABLES["routing"], Source(rows=rows), Project(timezone="Asia/Tokyo"))
    assert batch.rows.select(pl.col("time").dt.hour(), "variant", "weight", "origin").row(0) == (15, "1", 50, True)
    with pytest.raises(UserError, match="the `rows` of routing: the required column `time`"):
        read_inline(TABLES["routing"], Source(rows=[{"other": 1}]), Project())


def test_a_hopeless_file_is_given_up_early(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "HOPELESS_ROWS", 10)
    monkeypatch.setattr(limits, "BLOCK_BYTES", 1000)
    with pytest.raises(UserError, match=r"e\.csv: \d\d of \d\d rows"):
        read(tmp_path, "e.csv", events(5000, time="x"))

import json

import polars as pl
import pytest

from pipeline.config.project import Project
from pipeline.config.sources import Source
from pipeline.errors import UserError
from pipeline.ingest.conform import conform
from pipeline.store.dtypes import schema_of
from pipeline.tables import TABLES
from tests.support.reading import NOON, conformed, read, read_leniently, utc


def test_rows_have_every_column_of_the_table_and_no_other():
    rows = conformed("requests", {"prompt": ["secret"], "Segment.Home Country": ["NA"], " User-ID ": ["u"]}).rows
    extra = {"segment.home_country": pl.Categorical(), "line": pl.Int64()}
    assert rows.schema == pl.Schema({**schema_of(TABLES["requests"]), **extra})
    assert rows.select("user_id", "attempt", "status", "cost_usd", "segment.home_country").row(0) == (
        "u",
        1,
        None,
        None,
        "NA",
    )


def test_a_mapped_column_wins_over_one_with_our_name():
    rows = conformed("requests", {"variant": ["x"], "Group": ["b"]}, columns={"Variant": "group"}).rows
    assert rows["variant"].to_list() == ["b"]


@pytest.mark.parametrize("name", ["r.jsonl", "r.json", "r.yaml", "r.parquet", "r.csv"])
def test_dotted_paths_reach_into_nested_values_in_every_format(tmp_path, name):
    meta = {"user": {"id": 7}, "gen_ai.request.model": "m", "tags": ["a", "b"]}
    nested = {"meta": meta, "segment": {"Plan": "pro"}}
    row = {"time": NOON, "a.b": "chat"} | {k: json.dumps(v) if name == "r.csv" else v for k, v in nested.items()}
    paths = {"user_id": "meta.user.id", "model": "meta.gen_ai.request.model", "variant": "meta.tags[1]"}
    rows = read(tmp_path, name, [row], "requests", columns={"feature": "a.b", **paths}).rows
    assert rows.select("feature", *paths, "segment.plan").row(0) == ("chat", "7", "m", "b", "pro")


def test_a_dotted_path_reaches_into_a_parquet_map():
    tags = pl.Series([{"arm": 'say "b"'}], dtype=pl.Map(pl.String, pl.String))
    assert conformed("requests", {"tags": tags}, columns={"variant": "tags.arm"}).rows["variant"][0] == 'say "b"'


def test_row_numbers_agree_between_tables_even_where_one_sets_a_row_aside(tmp_path):
    text = "variant,bought,note\na,1,x\n\nb,1\nc,1,x\n"
    shared = {"columns": {"user_id": "$row"}, "constants": {"time": NOON}}
    events = read(tmp_path, "u.csv", text, **shared, unpivot=["bought"])
    shared["constants"]["feature"] = "f"
    requests = read_leniently(tmp_path, "u.csv", text, "requests", **shared)
    assert events.rows["user_id"].to_list() == ["1", "2", "3"]
    assert requests.rows.select("user_id", "variant").rows() == [("1", "a"), ("3", "c")]


def test_a_constant_fills_what_the_source_lacks():
    rows = conformed("requests", {"node": ["plan", None]}, constants={"node": 1, "time": "2008-03-20"}).rows
    assert rows.select("node", "time").rows() == [("plan", utc(2008, 3, 20)), ("1", utc(2008, 3, 20))]


def test_a_bad_constant_is_one_error():
    with pytest.raises(UserError, match="the constant `time` is not a date"):
        conformed("requests", {"node": ["a"]}, constants={"time": "soon"})


def test_values_translate_words_numbers_and_empty_cells():
    words = {
        "status": {"Timed Out": "timeout", "": "cancelled"},
        "variant": {"0": "control"},
        "user_id": {"anon": None},
    }
    cells = {"status": ["timed-out", None, "ok"], "variant": [0.0, 1.0, 0.0], "user_id": ["anon", "u", "u"]}
    assert conformed("requests", cells, values=words).rows.select(*cells).rows() == [
        ("timeout", "control", None),
        ("cancelled", "1", "u"),
        ("ok", "control", "u"),
    ]


def test_unpivot_makes_an_event_of_each_cell_that_is_not_empty_zero_or_false():
    cells = {"event_id": list("abcd"), "Visit": ["yes", "FALSE", "", "1"], "spend": [2.5, 0, None, -1.0]}
    batch = conformed("events", cells, unpivot=["visit", "spend"])
    assert batch.rows.select("line", "name", "value").rows() == [
        (1, "visit", 1),
        (1, "spend", 2.5),
        (4, "visit", 1),
        (4, "spend", -1),
    ]
    assert batch.rows["event_id"].is_unique().all()
    assert batch.rows_read == 4


def test_a_row_is_set_aside_once_with_its_first_reason_and_its_cell_kept_apart():
    batch = conformed("requests", {"time": [NOON, "ann's secret", NOON], "cost_usd": [1, -1, -2]})
    assert batch.rows["line"].to_list() == [1]
    assert [(line, reason.split()[0]) for line, reason in batch.rejected.rows()] == [(2, "`time`"), (3, "`cost_usd`")]
    assert "secret" not in "".join(batch.rejected["reason"])
    assert batch.bad_cells == {2: "ann's secret", 3: "-2"}


def test_rows_of_a_later_piece_are_numbered_on():
    cells = pl.DataFrame({"column": ["done"]})
    source = Source(path="x", columns={"card_id": "$row"})
    rows = conform(cells, TABLES["cards"], source, Project(), rows_before=10).rows
    assert rows.select("card_id", "line").row(0) == ("11", 11)


def test_too_many_segments_are_refused():
    with pytest.raises(UserError, match="more than 100"):
        conformed("requests", {"segment": [json.dumps({str(n): "x"}) for n in range(150)]})

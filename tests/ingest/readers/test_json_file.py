import json

import pytest

from pipeline.errors import UserError
from tests.support.reading import NOON, read, read_leniently

ROWS = [
    {"time": NOON, "user_id": "007", "name": "buy", "value": 2.5},
    {"time": NOON, "user_id": 8, "name": "copy", "other": {"deep": [1]}},
]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
SAVED = {
    "lines": LINES,
    "lines from Windows": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "lines with commas": LINES.replace("\n", ",\n"),
    "a list": json.dumps(ROWS),
    "an indented list": json.dumps(ROWS, indent=2),
    "indented objects": "".join(json.dumps(row, indent=2) + "\n" for row in ROWS),
    "a wrapped list": json.dumps({"page": 1, "results": ROWS, "errors": []}, indent=1),
    "Python's NaN": json.dumps(ROWS[0]) + "\n" + json.dumps(ROWS[1] | {"value": float("nan")}) + "\n",
    "numbers as text": LINES.replace("2.5", '"2.5"'),
    "keys in another case": LINES.replace("user_id", "User ID"),
}


@pytest.mark.parametrize("name", ["e.json", "e.jsonl"])
@pytest.mark.parametrize("form", SAVED)
def test_json_reads_the_same_in_every_layout_under_either_extension(tmp_path, name, form):
    rows = read(tmp_path, name, SAVED[form]).rows
    assert rows.select("user_id", "name", "value").rows() == [("007", "buy", 2.5), ("8", "copy", None)]


@pytest.mark.parametrize("bad", ['{"time": ', "[1]", "5", "x^2 started", "{}{}", '{"a":' * 5000 + "1" + "}" * 5000])
def test_a_bad_line_costs_only_itself(tmp_path, bad):
    batch = read_leniently(tmp_path, "e.jsonl", f"{LINES}\n{bad}\n{LINES}")
    assert (batch.rows["line"].to_list(), batch.rejected["line"].to_list()) == ([1, 2, 5, 6], [4])


@pytest.mark.parametrize("value", ["Infinity", "1e999"])
def test_infinity_is_set_aside(tmp_path, value):
    batch = read_leniently(tmp_path, "e.jsonl", LINES.replace("2.5", value))
    assert "infinite" in batch.rejected["reason"].item()


@pytest.mark.parametrize("before", [5, 5000])
def test_a_key_that_appears_on_one_late_line_is_found(tmp_path, before):
    row = {"time": NOON, "feature": "f", "variant": "a", "meta": {"model": "nested", "segment.x": 1}}
    rows = read(
        tmp_path, "r.jsonl", [row] * before + [row | {"Cost-USD": 2, "segment.plan": "pro"}, row], "requests"
    ).rows
    assert rows.select("cost_usd", "segment.plan", "model").row(before) == (2, "pro", None)
    assert "segment.x" not in rows.columns


@pytest.mark.parametrize("before", [5, 5000])
def test_a_key_that_one_line_spells_otherwise_is_found(tmp_path, before):
    row = {"time": NOON, "feature": "f", "variant": "a", "meta": {"model": "nested"}}
    rows = [row | {"cost_usd": 1}] * before + [row | {"Cost USD": 2}, row | {"MODEL": "m"}, row]
    found = read(tmp_path, "r.jsonl", rows, "requests").rows
    assert found.select("cost_usd", "model").tail(3).rows() == [(2, None), (None, "m"), (None, None)]


def test_a_late_key_may_be_written_with_escapes(tmp_path):
    text = LINES * 2500 + json.dumps(ROWS[0] | {"Clé": "k"}) + "\n" + LINES
    assert read(tmp_path, "e.jsonl", text, columns={"event_id": "Clé"}).rows["event_id"].drop_nulls().to_list() == ["k"]


@pytest.mark.parametrize("odd", ["C:\\new\\x", 'say "x"', "a\tb", "a\r\nb", "a\nb", "a\x1bb", "é/😀", '{"a": "\\""}'])
@pytest.mark.parametrize("extra", ["", "broken\n"])
def test_escapes_in_nested_keys_and_values_lose_nothing(tmp_path, odd, extra):
    metas = [{odd: 1, "id": odd, "arm": 1.0}, {"id": odd, "arm": 1.0}, {odd: 1, "id": "x", "arm": "1.0"}]
    text = "".join(json.dumps(ROWS[0] | {"meta": meta}) + "\n" for meta in metas) + extra
    rows = read_leniently(tmp_path, "e.jsonl", text, columns={"name": "meta.id", "event_id": "meta.arm"}).rows
    assert rows.select("name", "event_id").rows() == [(odd, "1"), (odd, "1"), ("x", "1.0")]


def test_rows_of_a_list_have_their_lines_or_at_least_their_order(tmp_path):
    assert read(tmp_path, "e.json", json.dumps(ROWS, indent=1)).rows["line"].to_list() == [2, 8]
    assert read(tmp_path, "e.json", json.dumps(ROWS)).rows["line"].to_list() == [1, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps(ROWS)[:-1], "cut short"),
        (json.dumps(ROWS, indent=1).replace('"copy"', "copy"), "line 11, column 11"),
        ('[{"a":' + "[" * 100_000, "nested too deeply"),
    ],
    ids=["truncated", "invalid", "deep"],
)
def test_a_broken_document_is_refused_with_its_place(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, "e.json", text)

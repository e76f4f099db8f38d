import csv
import io
import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pipeline.errors import UserError
from pipeline.ingest import limits
from pipeline.ingest.readers import delimited
from tests.support.reading import NOON, read, read_leniently

HEADER, FIRST, SECOND = "time,user_id,name,value\n", f"{NOON},007,buy,2.5\n", f"{NOON},é,copy,\n"
CLEAN = HEADER + FIRST + SECOND
SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("2.5", "2,5"),
    "spaces after commas": CLEAN.replace(",", ", ").replace("buy", '"buy"'),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "a title": 'Events, March\nExported by:,"a\nb"\n\n' + CLEAN,
    "a separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + HEADER + "\n" + FIRST + "  \n,,,\n" + SECOND + "\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + (FIRST + SECOND).replace("\n", ",,\n"),
    "a left-out empty cell": CLEAN.replace("copy,", "copy"),
    "a database's nulls": CLEAN.replace("copy,", "copy,\\N"),
    "an index column": f",{HEADER}0,{FIRST}1,{SECOND}",
    "two files joined": HEADER + FIRST + "\ufeff" + HEADER + SECOND,
    "totals": CLEAN + "Total,,,2.5\n",
    "a code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, form):
    rows = read(tmp_path, "e.csv", SAVED[form]).rows
    assert rows.select("user_id", "name", "value").rows() == [("007", "buy", 2.5), ("é", "copy", None)]


@pytest.mark.parametrize("encoding", ["utf-16", "windows-1252"])
def test_another_encoding_is_named_in_the_source(tmp_path, encoding):
    with pytest.raises(UserError, match=f"encoding: {encoding}"):
        read(tmp_path, "e.csv", CLEAN.encode(encoding))
    assert read(tmp_path, "e.csv", CLEAN.encode(encoding), encoding=encoding).rows["user_id"][1] == "é"


def test_lines_are_counted_as_an_editor_counts_them(tmp_path):
    text = f'Title\n{HEADER}{NOON},u,"two\nlines",1\n\n{NOON},u,buy,x\n{FIRST}'
    batch = read_leniently(tmp_path, "e.csv", text)
    assert (batch.rows["line"].to_list(), batch.rejected["line"].to_list()) == ([3, 7], [6])


@pytest.mark.parametrize("other", [FIRST, f'{NOON},u,"two\nlines",1\n', f'{NOON},u,"quoted",1\n'])
@pytest.mark.parametrize(
    ("bad", "reason"), [(f"{NOON},u,buy,1,234.5\n", "has 5 cells"), (f'{NOON},u,"buy,1\n', "quote that is not closed")]
)
def test_a_broken_row_costs_only_itself(tmp_path, other, bad, reason):
    batch = read_leniently(tmp_path, "e.csv", HEADER + bad + FIRST + other + FIRST)
    assert batch.rows.height == 3
    assert batch.rejected["line"].to_list() == [2]
    assert reason in batch.rejected["reason"][0]


def test_a_quote_inside_a_cell_is_text(tmp_path):
    rows = read(tmp_path, "e.csv", HEADER + f'{NOON},u,5" disk,1\n' * 2).rows
    assert rows["name"].to_list() == ['5" disk'] * 2


def test_a_request_that_was_cut_short_does_not_pass_for_a_success(tmp_path):
    text = f"time,feature,variant,status\n{NOON},f,a\n{NOON},f,a,\n"
    batch = read_leniently(tmp_path, "r.csv", text, "requests")
    assert (batch.rejected["line"].to_list(), batch.rows["line"].to_list()) == ([2], [3])


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    titles=st.lists(st.text('a,;\t"\n é\\', max_size=8).map("<{}>".format), min_size=1, max_size=6),
    separator=st.sampled_from(",;\t"),
    block=st.sampled_from([7, 40, 10_000]),
)
def test_whatever_a_csv_writer_wrote_is_read_back(tmp_path, monkeypatch, titles, separator, block):
    monkeypatch.setattr(limits, "BLOCK_BYTES", block)
    text = io.StringIO()
    rows = [(str(n), title, "done") for n, title in enumerate(titles)]
    csv.writer(text, delimiter=separator).writerows([("card_id", "title", "column"), *rows])
    assert read(tmp_path, "c.csv", text.getvalue(), "cards").rows.select("card_id", "title", "column").rows() == rows


def test_limits_on_lines_and_columns_are_stated(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 1000)
    monkeypatch.setattr(limits, "BLOCK_BYTES", 500)
    with pytest.raises(UserError, match="line 4 is longer than"):
        read(tmp_path, "e.csv", CLEAN + "x" * 5000 + "\n")
    with pytest.raises(UserError, match="more than 2,000 columns"):
        read(tmp_path, "e.csv", HEADER.strip() + ",x" * 2000 + "\n")


def test_an_open_quote_is_a_stray_once_its_cell_is_too_long(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CELL_LINES", 20)
    monkeypatch.setattr(limits, "BLOCK_BYTES", 200)
    batch = read(tmp_path, "e.csv", HEADER + '"' + FIRST * 201)
    assert (batch.rows.height, batch.rejected["line"].to_list()) == (200, [2])
    assert batch.position is not None


@pytest.mark.parametrize("seed", range(4))
def test_rows_with_quotes_read_as_they_do_one_at_a_time(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    cells = ["a", "", '"b,c"', '"two\nlines"', '"\n\n"', '"say ""d"""', '""', "é"] * 9 + ['5"', '"e"f', '"open']
    for _ in range(15):
        rows = (",".join([str(n), *rng.choices(cells, k=rng.choice([1, 2, 2, 2, 3]))]) for n in range(6))
        text = "card_id,column,title\n" + "\n".join(rows) + "\n"
        monkeypatch.setattr(limits, "BLOCK_BYTES", rng.choice([25, 1000]))
        found = read_leniently(tmp_path, "c.csv", text, "cards")
        with monkeypatch.context() as slowly:
            slowly.setattr(delimited, "_tidy_rows", lambda *_: None)
            expected = read_leniently(tmp_path, "c.csv", text, "cards")
        assert (found.rows.rows(), found.rejected.rows()) == (expected.rows.rows(), expected.rejected.rows()), text

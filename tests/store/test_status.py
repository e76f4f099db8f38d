import pytest

from pipeline.store.status import RowAccount, publishable
from tests.support.logs import request, requests


def test_the_account_adds_up_to_the_lines_that_were_read(logs):
    logs.write("gone.csv", requests(200, 201))
    logs.write("a.csv", [*requests(*range(100)), request(1, time="soon")])
    logs.write("b.csv", requests(300, 300, request_id="r"))
    logs.sync()
    logs.path("gone.csv").unlink()
    account = logs.sync().account
    assert account == RowAccount(read=105, stored=101, kept=2, merged=1, set_aside=1)
    assert sum(count for _, count in account.terms()) == 105


def test_what_a_reader_passes_over_is_summed_by_source_as_a_log_grows(logs):
    logs.configure({"path": "logs/*", "where": "feature = 'chat'"})
    logs.write("a.jsonl", [request(1), request(2, feature="search")])
    logs.sync()
    logs.append("a.jsonl", [request(3), request(4, feature="search")])
    assert list(logs.sync().passed_over["logs/*"].values()) == [2]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/home/ann/My Logs/a.csv: line 3", ".../a.csv: line 3"),
        ("Cannot read C:\\Users\\ann\\a.csv.", "Cannot read .../a.csv."),
        ("Cannot connect to sqlite:////srv/app.db: locked", "Cannot connect to .../app.db: locked"),
        (
            "logs/2026/a.csv and s3://bucket/logs/a.csv, 1 / 2 / 3",
            "logs/2026/a.csv and s3://bucket/logs/a.csv, 1 / 2 / 3",
        ),
    ],
)
def test_an_absolute_path_is_not_published(text, shown):
    assert publishable(text) == shown

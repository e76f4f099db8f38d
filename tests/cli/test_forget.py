import json
from datetime import UTC, datetime, timedelta
from io import StringIO

import pytest

from pipeline.cli import forget, main
from pipeline.errors import UserError
from pipeline.retention.expiry import apply_retention
from pipeline.retention.frozen import freeze, frozen_reports, with_frozen_figures
from pipeline.traffic.report import feature_reports
from tests.store.test_integrity import flip_a_bit
from tests.support.logs import Logs, request, requests
from tests.support.projects import synced_store, write_project


@pytest.fixture
def logs(tmp_path, monkeypatch):
    """Hours 1, 2 and 25 are kept from a gone file, and hour 3 is in one that exists."""
    monkeypatch.chdir(tmp_path)
    logs = Logs(tmp_path)
    logs.write("gone.csv", requests(1, 2, 25))
    logs.write("here.csv", requests(3))
    logs.sync()
    logs.path("gone.csv").unlink()
    logs.sync()
    return logs


def test_a_user_is_erased_from_every_table_and_cache_and_stays_out(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    users = ["ann-secret", "bob"]
    retried = [request(1, user_id=user, request_id=user, attempt=nth, name="buy") for user in users for nth in (1, 2)]
    sources = dict.fromkeys(["requests", "events", "exposures"], "a.csv")
    project = write_project(tmp_path, {"sources": sources}, {"a.csv": retried})
    store = synced_store(project)
    store.cache("anything").put("entry", b"ann-secret")
    assert main(["forget", "ann-secret", "typo", "--yes"]) == 0
    assert "No stored row has the user typo" in capsys.readouterr().out
    for _ in range(2):
        for table in sources:
            assert {user for day in store.days(table) for user in day.read(["user_id"])["user_id"]} == {"bob"}
            assert store.status(table).account.removed == 2
        assert not [key for key in store.blobs.list() if b"ann-secret" in store.blobs.get(key)]
        (tmp_path / "a.csv").write_text((tmp_path / "a.csv").read_text().replace("chat", "search"))
        store = synced_store(project)


def test_a_user_is_erased_from_the_store_of_previews_too(logs):
    preview = logs.project.model_copy(update={"store": ".readout-preview"})
    store = synced_store(preview)
    assert main(["forget", "u3", "--yes"]) == 0
    assert store.status("requests").rows_stored == 0


def test_a_forgotten_user_stays_out_of_a_rebuild(logs):
    assert main(["forget", "u3", "u1", "--yes"]) == 0
    assert logs.hours() == [2, 25]
    logs.append("here.csv", requests(4))
    logs.sync(rebuild=True)
    assert logs.hours() == [4]


@pytest.mark.parametrize(
    ("options", "said", "left"),
    [
        (["--file", "logs/gone.csv"], "3 rows from logs/gone.csv", [3]),
        (["--file", "./logs/g*"], "3 rows", [3]),
        (["--from", "2026-03-01", "--to", "2026-03-01"], "2 rows", [3, 25]),
    ],
)
def test_rows_that_no_source_holds_are_dropped_once_that_is_agreed(logs, capsys, options, said, left):
    assert main(["forget", *options]) == 2
    printed = capsys.readouterr()
    assert (said in printed.out, "--yes" in printed.err, logs.hours()) == (True, True, [1, 2, 3, 25])
    assert main(["forget", *options, "--yes"]) == 0
    logs.sync()
    assert logs.hours() == left
    logs.write("gone.csv", requests(1, 2, 25))
    logs.sync()
    assert logs.hours() == [1, 2, 3, 25]


def test_answering_no_removes_nothing(logs, monkeypatch):
    monkeypatch.setattr(forget, "is_interactive", lambda: True)
    monkeypatch.setattr("sys.stdin", StringIO("n\n"))
    assert main(["forget", "u1"]) == 1
    assert logs.hours() == [1, 2, 3, 25]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Give one of"),
        (["u1", "--file", "a"], "Give one of"),
        (["--from", "2026-03-02", "--to", "2026-03-01"], "earlier day first"),
        (["--file", "logs/here.csv"], "a source still holds"),
        (["--file", "logs/gnoe.csv"], "Did you mean 'logs/gone.csv'"),
        (["--expired"], "has no `retention`"),
    ],
)
def test_a_mistake_removes_nothing(logs, capsys, options, message):
    assert main(["forget", *options, "--yes"]) == 2
    assert (message in capsys.readouterr().err, logs.hours()) == (True, [1, 2, 3, 25])


def test_giving_up_a_damaged_day_keeps_the_other_days_and_what_sources_hold(logs):
    flip_a_bit(logs.store, min(logs.parts()))
    assert "`readout forget --from 2026-03-01 --to 2026-03-01`" in logs.try_sync().failure
    assert main(["forget", "--from", "2026-03-01", "--to", "2026-03-01", "--yes"]) == 0
    assert logs.sync().rows_stored == 2
    assert logs.hours() == [3, 25]


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).replace(hour=12, minute=0, second=0, microsecond=0).isoformat()


@pytest.fixture
def two_tests(tmp_path, monkeypatch):
    """One test ran from 100 to 60 days ago, and another has run since 20 days ago."""
    monkeypatch.chdir(tmp_path)
    splits = {100: "ab", 60: "b", 20: "bc"}
    routing = [
        {"time": days_ago(ago), "feature": "chat", "variant": each, "weight": 1}
        for ago in splits
        for each in splits[ago]
    ]
    rows = [
        request(ago, time=days_ago(ago), user_id=f"u{user}", variant=variants[user % len(variants)], cost_usd=user)
        for ago, variants in {95: "ab", 70: "ab", 55: "b", 30: "b", 15: "bc", 2: "bc"}.items()
        for user in range(8)
    ]
    settings = {"sources": {"requests": "a.csv", "routing": {"rows": routing}}, "retention": "10d"}
    return write_project(tmp_path, settings, {"a.csv": rows})


def test_retention_waits_for_agreement_spares_a_running_test_and_keeps_finished_figures(two_tests):
    project, store = two_tests, synced_store(two_tests)
    [before] = feature_reports(project, store)
    assert "would delete 24 rows of requests" in apply_retention(project, store)[-1]
    assert store.status("requests").rows_stored == 48
    assert main(["forget", "--expired", "--yes"]) == 0
    (project.folder / "a.csv").write_text((project.folder / "a.csv").read_text().replace("latency_ms", "unused"))
    assert synced_store(project).status("requests").rows_stored == 24
    [after] = (with_frozen_figures(store.blobs, each) for each in feature_reports(project, store))
    assert [each.frozen for each in (*after.periods, *after.tests)] == [True, True, False, True, False]
    assert after.tests[0].model_copy(update={"frozen": False}).to_json() == before.tests[0].to_json()
    assert after.tests[1].users == before.tests[1].users == {"b": 4, "c": 4}


def test_a_feature_with_no_rows_left_still_has_its_periods_frozen_when_they_fall_due(two_tests):
    store, now = synced_store(two_tests), datetime.now(UTC)
    freeze(store, feature_reports(two_tests, store), now - timedelta(days=80), now)
    assert [each.frozen for each in frozen_reports(store.blobs)[0].periods] == [True, False, False]
    freeze(store, [], now - timedelta(days=40), now)
    assert [each.frozen for each in frozen_reports(store.blobs)[0].periods] == [True, True, False]


def test_only_a_shorter_retention_needs_agreement_again(tmp_path):
    def run(retention, **options):
        rows = [request(ago, time=days_ago(ago)) for ago in ages]
        project = write_project(tmp_path, {"sources": {"requests": "a.csv"}, "retention": retention}, {"a.csv": rows})
        store = synced_store(project)
        apply_retention(project, store, **options)
        return store.status("requests").rows_stored

    ages = [90, 40, 20, 1]
    assert [run("60d"), run("60d", agreed=True), run("30d")] == [4, 3, 3]
    ages.append(0)
    assert run("off") == 4
    with pytest.raises(UserError, match="whole days"):
        run("12m")


@pytest.mark.slow
def test_a_run_applies_retention_and_publishes_the_kept_figures(two_tests):
    assert main(["run", "--yes"]) == 0
    page = two_tests.folder / "site/features/chat"
    finished = json.loads((page / "report.json").read_text())["tests"][0]
    assert (finished["frozen"], finished["users"]) == (True, {"a": 4, "b": 4})
    assert synced_store(two_tests).status("requests").account.removed == 24


def test_retention_spares_a_test_whose_end_the_logs_have_not_reached(tmp_path):
    routing = [
        {"time": days_ago(ago), "feature": "chat", "variant": name, "weight": 1}
        for ago, names in {100: "ab", 60: "b"}.items()
        for name in names
    ]
    settings = {"sources": {"requests": "a.csv", "routing": {"rows": routing}}, "retention": "10d"}
    project = write_project(tmp_path, settings, {"a.csv": [request(1, time=days_ago(90))]})
    assert "keeps the rows" in apply_retention(project, store := synced_store(project), agreed=True)[0]
    assert store.status("requests").rows_stored == 1

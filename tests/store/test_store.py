import json
import shutil

import pytest

from pipeline.errors import UserError
from pipeline.store.blobs import Folder, open_blobs
from pipeline.store.store import Store
from tests.support.logs import Logs, requests


def with_a_vanished_file(logs):
    """Its hour 1 is now in the store alone."""
    logs.write("a.jsonl", requests(1))
    logs.write("b.jsonl", requests(2))
    logs.sync()
    logs.path("a.jsonl").unlink()
    logs.sync()
    return logs


def test_rows_and_their_status_come_back_wherever_the_catalog_is(placed_logs):
    logs = with_a_vanished_file(placed_logs)
    status = logs.store.status("requests")
    assert (logs.hours(), status.vanished, status.newest.hour) == ([1, 2], ["logs/a.jsonl"], 2)


def test_an_open_store_sees_later_runs_and_its_fingerprint_follows_the_rows(placed_logs):
    logs, store = with_a_vanished_file(placed_logs), placed_logs.store
    before, others = store.fingerprint("requests"), store.fingerprint("events", "runs")
    logs.path("b.jsonl").touch()
    logs.sync()
    assert store.fingerprint("requests") == before
    logs.append("b.jsonl", requests(3))
    logs.sync()
    assert store.fingerprint("requests") != before
    assert store.fingerprint("events", "runs") == others


@pytest.mark.slow
def test_a_store_in_a_bucket_works_from_another_machine(tmp_path, s3_bucket):
    with_a_vanished_file(Logs(tmp_path / "one", store=s3_bucket))
    other = Logs(tmp_path / "two", store=s3_bucket)
    other.write("b.jsonl", requests(2))
    assert other.sync().intake.files_read == 0
    assert other.hours() == [1, 2]


def test_a_project_folder_can_be_moved(tmp_path):
    with_a_vanished_file(Logs(tmp_path / "here"))
    logs = Logs(shutil.move(tmp_path / "here", tmp_path / "there [copy]"))
    assert logs.sync().intake.files_read == 0
    assert logs.hours() == [1, 2]


@pytest.mark.parametrize("mishap", ["deleted", "restored from a backup", "another store's"])
def test_a_catalog_that_is_not_the_stores_latest_is_refused_until_a_rebuild(tmp_path, mishap):
    logs, catalog = Logs(tmp_path / "ours"), tmp_path / "ours/.readout/catalog.sqlite"
    logs.write("b.jsonl", requests(2))
    logs.sync()
    wrong = {"deleted": b"", "restored from a backup": catalog.read_bytes()}.get(mishap)
    if wrong is None:
        wrong = with_a_vanished_file(Logs(tmp_path / "theirs")).store.blobs.get("catalog.sqlite")
    parts = with_a_vanished_file(logs).store.blobs.list("requests/")
    catalog.write_bytes(wrong)
    for use in (logs.sync, logs.hours, lambda: logs.store.fingerprint("requests")):
        with pytest.raises(UserError, match="Bring back the catalog"):
            use()
    assert logs.store.blobs.list("requests/") == parts
    logs.sync(rebuild=True)
    assert logs.hours() == [2]


def test_a_rebuild_that_fails_does_not_make_a_lost_catalog_pass_for_whole(tmp_path):
    logs = with_a_vanished_file(Logs(tmp_path))
    (tmp_path / ".readout/catalog.sqlite").unlink()
    logs.write("b.jsonl", b"broken\n")
    assert logs.try_sync(rebuild=True).failure
    with pytest.raises(UserError, match="Bring back the catalog"):
        logs.hours()


@pytest.mark.slow
def test_naming_a_database_moves_the_catalog_into_it(tmp_path, postgres_url):
    logs = with_a_vanished_file(Logs(tmp_path))
    logs.store.catalog.set_state("announced", ["stale"])
    logs.configure("logs/*", database=postgres_url)
    logs.append("b.jsonl", requests(3))
    assert logs.sync().intake.rows_read == 1
    assert (logs.hours(), logs.store.catalog.get_state("announced")) == ([1, 2, 3], ["stale"])
    logs.configure("logs/*", database=None)
    with pytest.raises(UserError, match="`database` has changed"):
        logs.sync()


@pytest.mark.slow
def test_two_stores_can_share_a_database(tmp_path, postgres_url):
    first = with_a_vanished_file(Logs(tmp_path / "first", database=postgres_url))
    second = Logs(tmp_path / "second", database=postgres_url)
    second.write("b.jsonl", requests(7))
    second.sync(rebuild=True)
    assert (first.hours(), second.hours()) == ([1, 2], [7])


def test_a_second_live_copy_on_one_database_is_refused_but_a_moved_store_is_not(tmp_path):
    database = f"sqlite:///{tmp_path}/catalog.db"
    with_a_vanished_file(Logs(tmp_path / "first", database=database))
    copy = Logs(shutil.copytree(tmp_path / "first", tmp_path / "copy"), database=database)
    with pytest.raises(UserError, match="Two copies cannot share"):
        copy.sync()
    shutil.rmtree(tmp_path / "first")
    copy.sync()
    assert copy.hours() == [1, 2]


def test_a_copy_that_cannot_see_the_other_is_refused_once_that_has_committed(tmp_path):
    logs = with_a_vanished_file(Logs(tmp_path / "here", database=f"sqlite:///{tmp_path}/catalog.db"))
    shutil.copytree(logs.folder, tmp_path / "second machine")
    logs.append("b.jsonl", requests(30))
    logs.sync()
    shutil.rmtree(logs.folder)
    shutil.move(tmp_path / "second machine", logs.folder)
    with pytest.raises(UserError, match="Two copies cannot share"):
        logs.sync()


@pytest.mark.parametrize("place", ["folder", pytest.param("bucket", marks=pytest.mark.slow)])
def test_a_place_with_other_files_is_refused_and_left_as_it_is(request, tmp_path, place):
    root = request.getfixturevalue("s3_bucket") if place == "bucket" else str(tmp_path)
    blobs = open_blobs(root)
    for key in ("common/cache/pages/mine.txt", "empty/.gitkeep"):
        blobs.put(key, b"mine")
    with pytest.raises(UserError, match="holds other files, such as cache/pages/mine"):
        Store.open(Logs(tmp_path, store=f"{root}/common").project)
    assert blobs.list("common/") == ["common/cache/pages/mine.txt"]
    assert Store.open(Logs(tmp_path, store=f"{root}/empty").project).status("requests").rows_stored == 0


def test_a_server_that_ignores_conditions_on_writes_is_refused(logs, monkeypatch):
    put = Folder.put
    monkeypatch.setattr(Folder, "put", lambda blobs, key, data, **conditions: put(blobs, key, data))
    for _ in range(2):
        with pytest.raises(UserError, match="no conditional writes"):
            Store.open(logs.project)


def test_the_fingerprint_of_a_day_follows_its_own_rows(logs):
    logs.write("a.jsonl", requests(1))
    logs.write("b.jsonl", requests(25))
    logs.sync()
    first, second = logs.store.day_fingerprints("requests").values()
    logs.write("b.jsonl", requests(25, cost_usd=1))
    logs.sync()
    same, edited = logs.store.day_fingerprints("requests").values()
    assert (same, edited[1]) == (first, 1)
    assert edited != second


def test_a_store_from_a_newer_release_is_refused(tmp_path):
    logs = Logs(tmp_path)
    logs.store.blobs.put("store.json", json.dumps({"format": 99, "laid out": "otherwise"}).encode())
    with pytest.raises(UserError, match=r"newer Readout \(format 99.*Upgrade"):
        Store.open(logs.project)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("store.json", None, "store.json .* is missing"),
        ("store.json", b"{", "store.json .* cannot be read"),
        ("catalog.sqlite", b"not a database" * 100, "catalog .* cannot be used"),
        ("requests/*/*", None, "missing or damaged"),
        ("requests/*/*", b"PAR1", "missing or damaged"),
    ],
)
def test_damage_is_named_with_its_remedy(tmp_path, name, content, message):
    logs = with_a_vanished_file(Logs(tmp_path))
    [path] = (tmp_path / ".readout").glob(name)
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(UserError, match=f"{message}.*backup"):
        logs.hours()


def test_a_store_that_is_a_file_is_the_users_mistake(tmp_path):
    with pytest.raises(UserError, match="Change `store`"):
        Store.open(Logs(tmp_path, store="readout.yaml").project)

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pipeline.errors import UserError
from pipeline.publish import lease
from pipeline.publish.lock import run_lock
from pipeline.publish.snapshots import Archive
from pipeline.store.blobs import Conflict
from pipeline.store.blobs.bucket import Bucket
from tests.publish.sites import faults, publish_site, shows, small_site, store_of
from tests.support.projects import write_project

HOLD_THE_LOCK = """
import pathlib, sys
from pipeline.config.load import load_project
from pipeline.publish.lock import run_lock
with run_lock(load_project(pathlib.Path("readout.yaml"))):
    print("held", flush=True)
    sys.stdin.read()
"""


class BusyError(Exception):
    pass


def give_up(message):
    raise BusyError(message)


@pytest.fixture
def on_s3(tmp_path, s3_bucket):
    return write_project(tmp_path, {"publish": s3_bucket})


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1.5)


def take_turns(projects):
    """Each publishes from its own thread. Returns the comings and goings."""
    log = []
    together = threading.Barrier(len(projects))

    def run(number):
        together.wait()
        with run_lock(projects[number]) as lock:
            log.append(number)
            publish_site(projects[number], small_site({f"f{number}": number}), lock=lock)
            log.append(number)

    with ThreadPoolExecutor(len(projects)) as pool:
        list(pool.map(run, range(len(projects))))
    return log


@pytest.mark.parametrize("stores", [["shared"] * 3, ["one", "two", "three"]], ids=["one store", "a store each"])
def test_runs_take_turns_and_the_last_one_wins_whole(project, stores, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 12)
    projects = [project.model_copy(update={"store": f"{project.store}-{store}"}) for store in stores]
    log = take_turns(projects)
    assert log[::2] == log[1::2]
    assert shows(project, small_site({f"f{log[-1]}": log[-1]}))
    assert faults(project) == []
    assert len(Archive(store_of(projects[0])).ids) == stores.count(stores[0])


def test_a_killed_run_leaves_no_lock_to_wait_for(project):
    command = [sys.executable, "-c", HOLD_THE_LOCK]
    with subprocess.Popen(command, cwd=project.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline().strip() == b"held"
        with pytest.raises(BusyError, match="Waiting for another run"), run_lock(project, give_up):
            pass
        holder.kill()
    with run_lock(project, give_up) as lock:
        lock.check()


@pytest.mark.slow
def test_the_lease_of_a_run_that_died_on_another_machine_runs_out(on_s3, short_lease):
    Bucket(on_s3.publish).put(".readout-lock", b"held " + b"0" * 32 + b" 7\n")
    waits = []
    with run_lock(on_s3, waits.append):
        assert len(waits) == 1


@pytest.mark.slow
def test_a_long_run_keeps_its_lease(on_s3, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 3)
    other = on_s3.model_copy(update={"store": "other"})
    with ThreadPoolExecutor(1) as pool:
        with run_lock(on_s3) as lock:
            waiting = pool.submit(publish_site, other, small_site({"chat": 1}))
            time.sleep(1.5 * lease.LEASE_SECONDS)
            lock.check()
            assert not waiting.done()
        assert waiting.result().written


@pytest.mark.parametrize("notices", [True, False], ids=["between writes", "in the middle of a write"])
@pytest.mark.slow
def test_a_stalled_run_cannot_overwrite_the_one_that_took_over(on_s3, short_lease, monkeypatch, notices):
    publish_site(on_s3, small_site({"chat": 1}))
    newer = small_site({"chat": 3})
    monkeypatch.setattr(lease.Lease, "_keep_renewing", lambda self: None)
    put, stalls = Bucket.put, iter([True])

    def stalling(bucket, key, data, **options):
        if key == ".readout-site.json" and next(stalls, False):
            stamp = put(bucket, key, data, **options) if notices else None
            publish_site(on_s3.model_copy(update={"store": "other"}), newer)
            if notices:
                return stamp
        return put(bucket, key, data, **options)

    monkeypatch.setattr(Bucket, "put", stalling)
    with pytest.raises(lease.LockLostError if notices else Conflict):
        publish_site(on_s3, small_site({"chat": 2}))
    assert shows(on_s3, newer)


@pytest.mark.parametrize("manner", ["ignores", "refuses"])
@pytest.mark.slow
def test_runs_take_turns_on_a_provider_without_conditional_writes(on_s3, monkeypatch, manner):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 15)
    put = Bucket.put

    def unconditional(bucket, key, data, *, headers=None, expect=None):
        if expect is not None and manner == "refuses":
            raise NotImplementedError
        return put(bucket, key, data, headers=headers)

    monkeypatch.setattr(Bucket, "put", unconditional)
    log = take_turns([on_s3.model_copy(update={"store": store}) for store in "ab"])
    assert log[::2] == log[1::2]


@pytest.mark.slow
def test_a_write_whose_answer_was_lost_is_no_conflict(on_s3, monkeypatch):
    put = Bucket.put
    monkeypatch.setattr(Bucket, "put", lambda *arguments, **options: [put(*arguments, **options) for _ in "ab"][1])
    publish_site(on_s3, small_site({"chat": 1}))
    assert shows(on_s3, small_site({"chat": 1}))


@pytest.mark.parametrize(("store", "site"), [(".readout", "."), ("s3://team/store", "s3://team/"), ("out", "out/")])
def test_a_store_inside_the_site_is_refused(tmp_path, store, site):
    project = write_project(tmp_path).model_copy(update={"store": store, "publish": site})
    with pytest.raises(UserError, match="inside the site"), run_lock(project):
        pass


def test_a_file_in_the_sites_place_is_a_clear_error(tmp_path):
    project = write_project(tmp_path, files={"site": "a file"})
    with pytest.raises(UserError, match=r"Cannot write to .*site"), run_lock(project):
        pass

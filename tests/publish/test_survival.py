"""Whole runs that are killed, run out of disk or lose S3. None may lose a row, double one, or break the site."""

import itertools
import random
from collections import Counter
from contextlib import contextmanager, suppress

import pytest

from pipeline.publish.snapshots import Archive
from pipeline.store.s3 import s3_client
from tests.publish.logs import logs_of, logs_until, reports, run, settings
from tests.publish.mishaps import run_and_kill, run_on_a_full_disk
from tests.publish.sites import faults, store_of
from tests.support.projects import write_files, write_project

pytestmark = pytest.mark.slow

STAGES = ["ingest", "analysis", "publishing", "done"]


def assert_nothing_lost(project, days, scratch):
    assert run(project) == {}
    fresh = write_project(scratch, settings(), logs_until(days))
    assert run(fresh) == {}
    assert reports(project) == reports(fresh) != {}
    assert faults(project) == []
    archive = Archive(store_of(project))
    for id in archive.ids:
        archive.verify(archive.load(id))


def rotate(project, day):
    """From here on, only the store has the earlier days' rows."""
    for log in project.folder.glob("logs/*"):
        log.unlink()
    write_files(project.folder, logs_of(day))


def test_fifty_kills_at_random_moments(tmp_path):
    chance = random.Random(50)
    entered = run_and_kill(write_project(tmp_path / "timing", settings(), logs_of(0)))
    lasts = {stage: entered[following] - entered[stage] for stage, following in itertools.pairwise(STAGES)}
    project = write_project(tmp_path / "project", settings(snapshots={"keep": 2}))
    kills = Counter()
    for day in range(30):
        rotate(project, day)
        for stage, seconds in lasts.items():
            # Each run has less left to do than the one before, so the earliest kills come first.
            for share in sorted(chance.random() for _ in range(6)):
                died_in = list(run_and_kill(project, stage, share * seconds))[-1]
                kills[died_in] += 1
                assert faults(project) == []
                if died_in != stage:
                    lasts[stage] *= 0.8  # in case the machine was busier when it was timed
                    break
        if kills.total() - kills["done"] >= 50 and all(kills[stage] >= 10 for stage in lasts):
            break
    else:
        pytest.fail(f"too few kills landed: {kills}")
    assert_nothing_lost(project, day + 1, tmp_path / "fresh")


def test_a_full_disk(tmp_path):
    project = write_project(tmp_path / "project", settings(), logs_of(0))
    run(project)
    rotate(project, 1)
    for stage, room in itertools.product(STAGES[:-1], (0, 3_000, 12_000)):
        assert run_on_a_full_disk(project, stage, room), (stage, room)
        assert faults(project) == []
        assert reports(project)
    assert_nothing_lost(project, 2, tmp_path / "fresh")
    assert not list(project.folder.rglob("*draft"))


@contextmanager
def outage(is_down):
    """Yields the requests that S3 did not get, because they were sent to a port that no server can have."""
    numbers, refused = itertools.count(), []

    def divert(request, **_):
        if is_down(next(numbers), request):
            refused.append(request.url)
            request.url = "http://127.0.0.1:0/"

    events = s3_client().meta.events
    events.register("before-send.s3", divert)
    try:
        yield refused
    finally:
        events.unregister("before-send.s3", divert)


@pytest.fixture
def on_s3(tmp_path, s3_bucket):
    return write_project(tmp_path / "project", settings(store=f"{s3_bucket}/store", publish=f"{s3_bucket}/site"))


def test_an_s3_outage_that_begins_at_any_point_of_a_run(on_s3, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    rotate(on_s3, 0)
    run(on_s3)
    rotate(on_s3, 1)
    for begins in itertools.count(0, 7):
        with outage(lambda number, _, begins=begins: number >= begins) as refused, suppress(ConnectionError):
            run(on_s3)
        assert faults(on_s3) == []
        assert reports(on_s3)
        if not refused:
            break
    assert begins > 30
    assert_nothing_lost(on_s3, 2, tmp_path / "fresh")


def test_a_dropped_upload_is_retried(on_s3):
    rotate(on_s3, 0)
    with outage(lambda _, request: request.url.endswith("chat/index.html") and not refused) as refused:
        assert run(on_s3) == {}
    assert refused
    assert faults(on_s3) == []

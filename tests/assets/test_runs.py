"""The assets on a lasting instance."""

import random
import re
from datetime import timedelta
from unittest import mock

import dagster as dg
import pytest

from pipeline.assets import build_defs, step
from pipeline.assets.tables import READABLE, RECENT
from pipeline.cli import main
from pipeline.steps import ingest
from tests.assets.launch import START, by_hand, day, failed_checks, failed_steps, key, materialised, red_days, tick
from tests.steps.shop import chat_users, published, refresh, runs, site_files, traffic, write_shop
from tests.support.projects import write_files, write_project

pytestmark = pytest.mark.slow
BROKEN_EVENTS = {"events/broken.csv": "a,b\n1,2\n"}
DOWNSTREAM = ["daily_aggregates", "features", "site", "published"]


def sensor_requests(folder, instance, cursor=None, **options):
    defs = build_defs(folder / "readout.yaml", **options)
    with dg.build_sensor_context(instance, cursor=cursor, definitions=defs) as context:
        result = defs.resolve_sensor_def("readout_refresh_on_change").evaluate_tick(context)
    return len(result.run_requests), result.cursor


def test_both_drivers_write_the_same_bytes(tmp_path, instance):
    def without_the_clock(folder):
        files = site_files(folder)
        return {path: files[path] for path in files if not re.match(r"health/|status\.|changes/|\.readout", path)}

    plain, dagster = tmp_path / "plain", tmp_path / "dagster"
    for folder in (plain, dagster):
        write_shop(folder, start=START)
    for more in ({}, traffic(1, start=START), BROKEN_EVENTS):
        for folder in (plain, dagster):
            write_files(folder, more)
        snapshot = refresh(plain)[1].published.snapshot
        assert materialised(tick(dagster, instance), "published")[None]["snapshot"].value == snapshot
        assert without_the_clock(plain) == without_the_clock(dagster)
        assert "features/chat/index.html" in without_the_clock(plain)


def test_a_tick_materialises_only_what_changed(tmp_path, instance):
    write_shop(tmp_path, start=START, site_url="https://reports.example")
    write_files(tmp_path, traffic(2, start=START))
    first = tick(tmp_path, instance)
    assert list(materialised(first, "requests")) == [day(0), day(2)]
    assert list(materialised(first, "runs")) == [day(0)]
    features = materialised(first, "features")[None]
    assert features["features/chat"].value == "https://reports.example/features/chat/index.html"
    assert [record.data["report"] for record in features["answers"].records] == ["chat"]

    idle = tick(tmp_path, instance)
    assert (idle.success, idle.get_asset_materialization_events()) == (True, [])

    edited = [row | {"cost_usd": 1} for row in traffic(0, start=START)["requests/chat-0.csv"]]
    write_files(tmp_path, {"requests/chat-0.csv": edited})
    refresh(tmp_path)  # Dagster hears of it, whoever reads it.
    result = tick(tmp_path, instance)
    ((edited_day, facts),) = materialised(result, "requests").items()
    assert (edited_day, facts["dagster/partition_row_count"].value, facts["dagster/row_count"].value) == (
        day(0),
        40,
        80,
    )
    changed = {event.asset_key.path[1] for event in result.get_asset_materialization_events()}
    assert changed == {"requests", "spend", *DOWNSTREAM}


def test_a_backfill_reads_its_days_again_and_cannot_make_a_dead_source_look_fresh(tmp_path, instance):
    write_shop(tmp_path, start=START, schedule="hourly")
    with mock.patch.object(ingest, "sync_table", wraps=ingest.sync_table) as sync:
        result = by_hand(tmp_path, instance, ["requests"], 0, 2)
        assert sync.call_args_list[0].kwargs["days"] == (START.date(), START.date() + timedelta(days=2))
        assert (result.success, list(materialised(result, "requests"))) == (True, [day(0), day(1), day(2)])
        assert failed_checks(result) == {("requests", RECENT)}
        sync.reset_mock()
        assert materialised(tick(tmp_path, instance), "requests") == {}
        assert {call.kwargs["days"] for call in sync.call_args_list} == {None}


def test_reports_that_follow_a_backfill_of_requests_alone_have_their_events(tmp_path, instance):
    write_shop(tmp_path, start=START)
    assert by_hand(tmp_path, instance, ["requests"], 0).success
    assert not (tmp_path / "site/index.html").exists()
    assert by_hand(tmp_path, instance, DOWNSTREAM).success
    assert chat_users(tmp_path) == 40
    (period,) = published(tmp_path, "features/chat/report.json")["periods"]
    assert period["metrics"]["copied"]["variants"]["b"]["value"] == pytest.approx(0.8)


def test_in_a_refresh_a_failed_source_fails_the_run_once_the_rest_is_published(tmp_path, instance):
    write_shop(tmp_path, start=START)
    tick(tmp_path, instance)
    write_files(tmp_path, BROKEN_EVENTS | {"runs.csv": runs(6, start=START)})
    result = tick(tmp_path, instance)
    assert "The events source failed" in result.get_step_failure_events()[0].step_failure_data.error.message
    assert (failed_steps(result), failed_checks(result)) == (
        {"published"},
        {("events", READABLE), ("features", "could_be_updated")},
    )
    assert published(tmp_path, "status.json")["state"] == "failed"
    assert len(published(tmp_path, "experiments/fixes/report.json")["cards"]) == 6


@pytest.mark.parametrize("days", [(1,), (0, 2)], ids=["a day", "a backfill"])
def test_a_failure_by_hand_shows_everywhere_and_clears_once_readout_run_has_mended_it(tmp_path, instance, hook, days):
    write_shop(tmp_path, start=START, notify={"webhook": hook.url})
    tick(tmp_path, instance)
    _, cursor = sensor_requests(tmp_path, instance)
    write_files(tmp_path, BROKEN_EVENTS)
    result = by_hand(tmp_path, instance, ["events"], *days)
    assert (result.success, failed_checks(result)) == (False, {("events", READABLE)})
    assert day(1) in red_days(tmp_path, instance, "events")
    assert published(tmp_path, "status.json")["state"] == "failed"
    assert "events/broken.csv" in published(tmp_path, "health/index.html")
    assert main(["status", "-c", str(tmp_path / "readout.yaml")]) == 1
    assert ["The events source failed" in text for text in hook.texts] == [True]
    assert sensor_requests(tmp_path, instance, cursor)[0] == 0

    (tmp_path / "events/broken.csv").unlink()
    refresh(tmp_path)
    assert sensor_requests(tmp_path, instance, cursor)[0] == 1
    result = tick(tmp_path, instance)
    assert (result.success, failed_checks(result), red_days(tmp_path, instance, "events")) == (True, set(), [])
    assert sensor_requests(tmp_path, instance, cursor)[0] == 0
    assert "is well again" in hook.texts[1]


def test_a_report_that_failed_by_hand_is_materialised_again_though_it_has_not_changed(tmp_path, instance):
    write_shop(tmp_path, start=START)
    tick(tmp_path, instance)
    with mock.patch("pipeline.kinds.features.tasks", side_effect=ValueError):
        assert not by_hand(tmp_path, instance, ["features"]).success
    assert materialised(tick(tmp_path, instance), "features")
    assert not materialised(tick(tmp_path, instance), "features")


def test_the_ratio_check_is_an_asset_check_and_stops_nothing(tmp_path, instance):
    write_shop(tmp_path, start=START)
    lopsided = [row | {"variant": "a"} for row in traffic(1, users=600, start=START)["requests/chat-1.csv"]]
    write_files(tmp_path, {"requests/chat-1.csv": lopsided})
    result = tick(tmp_path, instance)
    assert (result.success, failed_checks(result)) == (True, {("features", "assignment_ratio")})


def test_an_upstream_asset_or_a_backfill_starts_one_refresh_and_a_refresh_starts_none(tmp_path, instance):
    write_project(tmp_path, {"sources": {"runs": "runs.csv"}}, {"runs.csv": runs(start=START)})
    export = dg.asset(name="export")(lambda: None)
    cursor = None
    for act, expected in [
        (lambda: tick(tmp_path, instance), 0),
        (lambda: dg.materialize([export], instance=instance), 1),
        (lambda: None, 0),
        (lambda: by_hand(tmp_path, instance, ["runs"], 0, 1), 1),
        (lambda: tick(tmp_path, instance), 0),
    ]:
        act()
        count, cursor = sensor_requests(tmp_path, instance, cursor, upstream={"runs": export.key})
        assert count == expected


@pytest.mark.parametrize(("outages", "succeeds"), [(2, True), (99, False)])
def test_an_outage_is_retried_and_announced_only_if_it_lasts(tmp_path, instance, hook, monkeypatch, outages, succeeds):
    def flaky(*arguments, **options):
        attempts.append(1)
        if len(attempts) <= outages:
            raise ConnectionError("S3 answered 503")
        return sync(*arguments, **options)

    write_project(tmp_path, {"sources": {"runs": "runs.csv"}, "notify": {"webhook": hook.url}}, {"runs.csv": runs()})
    attempts, sync = [], ingest.sync_table
    monkeypatch.setattr(step, "RETRIES", dg.RetryPolicy(max_retries=3))
    monkeypatch.setattr(ingest, "sync_table", flaky)
    assert by_hand(tmp_path, instance, ["runs"], 0).success == succeeds
    assert (len(attempts), len(hook.texts)) == ((3, 0) if succeeds else (4, 1))


def test_no_secret_reaches_dagster(tmp_path, instance, monkeypatch, capfd):
    secret = "hunter" + "2"  # so that it is in no line of a traceback
    database = f"postgresql://me:{secret}@127.0.0.1:1/logs"
    write_project(tmp_path, {"sources": {"runs": {"database": database, "table": "runs"}}}, {"runs.csv": runs()})

    def fail(*_, **__):
        raise RuntimeError("gave up") from ValueError(database)

    monkeypatch.setattr(ingest, "sync_table", fail)
    run = instance.get_run_by_id(tick(tmp_path, instance).run_id)
    kept = [*instance.all_logs(run.run_id), run, instance.get_job_snapshot(run.job_snapshot_id)]
    told = "".join(map(dg.serialize_value, kept)) + "".join(capfd.readouterr())
    assert "gave up" in told
    assert secret not in told
    assert not instance.get_latest_materialization_event(key("published"))


def test_an_evaluations_answer_and_a_rise_in_spend_reach_dagster_and_the_webhook_once(tmp_path, instance, hook):
    def calls(days, cost):
        times = (START + timedelta(days=day - 40, minutes=7 * n) for day in days for n in range(200))
        return [{"time": time, "feature": "chat", "cost_usd": cost * draw.uniform(0.5, 1.5)} for time in times]

    def trials(tasks):
        trial = {"time": START, "evaluation": "sums"}
        scores = {"old": lambda task: task % 3 == 0, "new": lambda task: task % 9 > 0}
        return [trial | {"task_id": n, "variant": v, "score": int(scores[v](n))} for n in tasks for v in scores]

    draw = random.Random(1)
    sources = {"requests": "requests/*.csv", "trials": "trials/*.csv"}
    settings = {"schedule": "manual", "sources": sources, "notify": {"webhook": hook.url}}
    write_project(tmp_path, settings, {"requests/1.csv": calls(range(35), 0.01), "trials/1.csv": trials(range(4))})
    tick(tmp_path, instance)
    write_files(tmp_path, {"requests/2.csv": calls(range(35, 41), 0.03), "trials/2.csv": trials(range(4, 200))})
    result = tick(tmp_path, instance)
    tick(tmp_path, instance)
    assert "new" in materialised(result, "evaluations")[None]["answers"].records[0].data["answer"]
    (text,) = hook.texts
    assert "sums" in text
    assert text.count("cost per request rose") == 1
    assert "cost per request rose" in published(tmp_path, "index.html")

"""Health, status.json, the Changes page and `readout status` say the same."""

import re

import yaml

from pipeline.cli import main
from tests.steps.fixtures import first_run, shop  # noqa: F401
from tests.steps.shop import SETTINGS, published, refresh, runs, site_files, states, traffic
from tests.support.projects import write_files, write_project

# ruff: noqa: F811


def command(folder, *words):
    return main([*words, "-c", str(folder / "readout.yaml")])


def text_of(folder, page):
    return " ".join(re.sub(r"<[^>]+>", "", published(folder, page)).split())


def test_a_stale_report_says_so_on_its_own_page_without_being_drawn_again(shop):
    write_project(shop, SETTINGS | {"freshness": {"events": "1h"}})
    assert refresh(shop)[0].redone == {}
    assert "No recent rows in events." in text_of(shop, "features/chat/index.html")
    assert "No recent" not in text_of(shop, "experiments/fixes/index.html")


def test_a_dashboard_that_cannot_be_read_is_not_healthy(shop, capsys):
    write_files(shop, {"dashboards/spend.yaml": "charts: [unclosed"})
    run, outcome = refresh(shop)
    assert (run.failures, states(outcome.health)["spend"]) == ({}, "invalid")
    assert "spendHas a mistake" in text_of(shop, "health/index.html")
    assert "`" not in text_of(shop, "health/index.html")
    command(shop, "status")
    assert "All is well" not in capsys.readouterr().out


def test_health_says_at_once_that_the_site_is_held_and_that_it_is_released(shop):
    write_files(shop, traffic(1))
    refresh(shop)
    assert command(shop, "rollback", "previous") == 0
    held = published(shop, "status.json")["held"]
    assert all(held in published(shop, path) for path in ("health/index.html", "status.js"))
    refresh(shop)
    assert published(shop, "status.json")["held"] == held
    assert command(shop, "rollback", "--release") == 0
    assert not any(held in published(shop, path) for path in ("health/index.html", "status.js"))


def test_changes_names_a_failed_source_its_recovery_and_an_edited_setting(shop):
    write_files(shop, {"events/broken.csv": "when,who\n1,2\n"})
    assert refresh(shop)[1].published.changes.summary == "1 source failed."
    assert command(shop, "diff", "--exit-code") == 0
    (shop / "events/broken.csv").unlink()
    refresh(shop)
    write_project(shop, SETTINGS | {"features": {"chat": {"metrics": {"copied": {"conversion": "paste"}}}}})
    refresh(shop)
    titles = re.findall(r"<h2>(.*?)</h2>", published(shop, "changes/index.html"))
    assert titles[1:] == ["The events source recovered", "The events source failed", "First update"]
    page = text_of(shop, "changes/index.html")
    assert "an edit of features.chat.metrics.copied" in page
    assert len(re.findall(r"Updated \d+ \w+ \d{4}, \d\d:\d\d", page)) == 4
    assert "No report changed" not in page


def test_rows_are_accounted_for_alike_in_the_terminal_and_on_health(shop):
    write_files(shop, {"runs.csv": [*runs(200), *runs(1), *runs(2, cost_usd=9)[1:], *runs(1, time="soon")]})
    lines = []
    refresh(shop, lines=lines)
    (source,) = (source for source in published(shop, "status.json")["sources"] if source["table"] == "runs")
    assert source["rows"].pop("read") == sum(source["rows"].values())
    assert "200 stored + 2 merged as repeats" in source["account"]
    assert "runs.csv, line 203 replaces runs.csv, line 3" in source["notes"][0]
    for sentence in (source["account"], source["notes"][0]):
        assert sentence in "\n".join(lines)
        assert sentence in text_of(shop, "health/index.html")


def test_the_site_quotes_no_cell_and_no_absolute_path(tmp_path):
    logs, folder = tmp_path / "home-of-alice", tmp_path / "project"
    write_files(
        logs, {"1.csv": [*runs(200), *runs(1, time="alice@example.com")], "2.csv": runs(1, run_id="x", card_id=999)}
    )
    write_project(folder, {"sources": {"runs": f"{logs}/*.csv"}})
    refresh(folder)
    (logs / "2.csv").unlink()
    refresh(folder)
    write_files(logs, {"3.csv": runs(3, time="alice@example.com")})
    assert refresh(folder)[0].failures
    assert all(name in published(folder, "health/index.html") for name in ("1.csv", "2.csv", "3.csv"))
    assert [path for path, content in site_files(folder).items() if re.search(rb"of-alice|alice@", content)] == []


def test_the_advice_for_a_renamed_column_keeps_the_older_files_readable(shop):
    renamed = [
        {"time": row["time"], "userid": row["user_id"], "name": "copy"} for row in traffic(1)["events/chat-1.csv"]
    ]
    write_files(shop, {"events/renamed.csv": renamed})
    (problem,) = (source.problem for source in refresh(shop)[1].health.sources if source.problem)
    mapping = yaml.safe_load(re.search(r"`(columns: \{.*?\})`", problem)[1])
    write_project(shop, SETTINGS | {"sources": SETTINGS["sources"] | {"events": {"path": "events/*.csv", **mapping}}})
    assert refresh(shop)[0].failures == {}

"""The manual's commands and settings, as they are written.

The tutorial, the recipes of sources.md, the Python API and the review in CI have tests of their own, and
.ci/check-wheel starts the two servers.
"""

import re
import shutil

import pytest
import yaml

from pipeline.cli import main
from pipeline.config.load import load_project
from tests.docs.manual import PAGES, blocks, fenced_commands, inline_commands, typed
from tests.support.logs import requests
from tests.support.projects import write_files

SETTINGS = [(page, text) for page in PAGES for language, text in blocks(page) if language == "yaml"]
DASHBOARDS = [text for _, text in SETTINGS if "charts" in yaml.safe_load(text)]


@pytest.mark.parametrize("text", [pytest.param(text, id=page) for page, text in SETTINGS if text not in DASHBOARDS])
def test_settings_load(text, tmp_path, monkeypatch):
    for name in re.findall(r"\$\{(\w+)\}", text):
        scheme = "https" if "WEBHOOK" in name else "postgresql"
        monkeypatch.setenv(name, f"{scheme}://127.0.0.1/{name}")
    write_files(tmp_path, {"readout.yaml": text})
    assert load_project(tmp_path / "readout.yaml").model_fields_set >= set(yaml.safe_load(text))


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "docs/configuration.md"])
def test_the_first_commands_lead_from_files_to_a_report(page, tmp_path, monkeypatch):
    calls = requests(1, 2, 3)
    events = [{"time": call["time"], "user_id": call["user_id"], "event": "copy"} for call in calls]
    write_files(tmp_path, {"logs/1.jsonl.gz": calls, "events.csv": events})
    monkeypatch.chdir(tmp_path)
    for words in fenced_commands(page):
        assert typed(words) == 0, words
    assert list(tmp_path.glob("site/features/*/report.json"))


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo, with the manual's dashboards in a second snapshot, and the files that commands name."""
    folder = tmp_path_factory.mktemp("manual") / "demo"
    assert main(["demo", str(folder)]) == 0
    shutil.copytree(folder / "site", folder / "old-site")
    write_files(folder, {f"dashboards/manual/{number}.yaml": text for number, text in enumerate(DASHBOARDS)})
    assert main(["run", "-c", str(folder / "readout.yaml")]) == 0
    shutil.copytree(folder / "site", folder / "new-site")
    users = [{"group": "ab"[user % 2], "bought": user % 3 == 0} for user in range(300)]
    trials = [{"model": model, "task": task, "score": task % 2} for model in ("main", "next") for task in range(30)]
    write_files(folder, {"test.csv": users, "bench.csv": trials})
    return folder


@pytest.mark.slow
def test_the_dashboards_draw_every_chart(demo):
    for number, text in enumerate(DASHBOARDS):
        report = yaml.safe_load((demo / f"new-site/dashboards/manual/{number}/report.json").read_text("utf-8"))
        assert [bool(chart["result"]["rows"]) for chart in report["charts"]] == [True] * text.count("- title:")


def runs_on_the_demo(words):
    names_a_snapshot = any(re.fullmatch("[0-9a-f]{6,}", word) for word in words)
    return (
        words[0] not in ("init", "ui", "serve")
        and words != ["compare"]  # The README's list of pages only names it.
        and "--exit-code" not in words
        and "--preview" not in words
        and not names_a_snapshot
    )


ON_THE_DEMO = ("coding-agents", "compare", "dashboards", "decisions", "deployment", "runbook")


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in ON_THE_DEMO)])
def test_commands_work_on_the_demo(page, demo, monkeypatch):
    monkeypatch.chdir(demo)
    commands = inline_commands(page) if page == "README.md" else fenced_commands(page)
    chosen = list(filter(runs_on_the_demo, commands))
    assert chosen
    for words in chosen:
        assert typed(words) == 0, words

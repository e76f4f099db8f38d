"""docs/tutorial.md, followed from top to bottom on synthetic files."""

import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.docs.manual import blocks, commands_in, typed
from tests.ingest.tools.exports import spend_log
from tests.support.projects import write_files

START = datetime(2026, 9, 1, tzinfo=UTC)


def exports(days, models):
    """So many days from the first, on which the small model resolves more tickets, for less."""
    chance = random.Random(days.start)
    calls, events = [], []
    for user in range(144 * days.start, 144 * days.stop):
        time, model = START + timedelta(minutes=10 * user), chance.choice(models)
        spend, resolves = {"large": (0.01, 0.3), "small": (0.001, 0.45)}[model]
        times = {"startTime": str(time), "endTime": str(time + timedelta(seconds=1))}
        calls.append(spend_log(user, model=model, model_group="support-chat", spend=spend, **times))
        for event, share in {"ticket_resolved": resolves, "escalated": 0.1}.items():
            if chance.random() < share:
                events.append({"distinct_id": f"u{user}", "event": event, "timestamp": time + timedelta(minutes=5)})
    return calls, events


@pytest.mark.slow
def test_the_tutorial_goes_from_a_plan_to_a_decision_and_prints_what_it_says(tmp_path, monkeypatch, capsys):
    stages, events = [(range(7), ["large"]), (range(7, 15), ["large", "small"])], []

    def export_more():
        calls, new = exports(*stages.pop(0))
        events.extend(new)
        write_files(tmp_path, {f"logs/spend-{len(stages)}.jsonl": calls, "events.csv": events})

    export_more()
    monkeypatch.chdir(tmp_path)
    project, printed = Path("readout.yaml"), ""
    for language, text in blocks("docs/tutorial.md"):
        match language:
            case "sh":
                for words in commands_in(text):
                    assert typed(words) == 0, words
                printed = capsys.readouterr().out
            case "text":
                assert text.strip() in printed
            case "yaml":
                project.write_text(text)
            case "diff":
                old, new = ("\n".join(line[1:] for line in text.splitlines() if line[:1] != sign) for sign in "+-")
                assert old in project.read_text()
                project.write_text(project.read_text().replace(old, new))
                if stages:
                    export_more()
    assert "All is well." in printed

"""Runs for dashboard tests: as rows, and as GlossoGen's folders."""

import json

import polars as pl

from pipeline.config.project import Project
from pipeline.config.sources import Source
from pipeline.dashboards.cohort import select
from pipeline.dashboards.definition import Cohort, Query
from pipeline.dashboards.query import answer
from pipeline.dashboards.refusals import checked
from pipeline.dashboards.runs import Runs
from pipeline.ingest.conform import conform
from pipeline.ingest.records import frame_of
from pipeline.tables import TABLES
from tests.support.projects import write_files

EPOCH = 1_780_000_000  # 2026-05-28T20:26:40Z


def numbered(rows):
    return [{"run_id": f"r{number}", "time": "2026-09-01T12:00:00Z"} | row for number, row in enumerate(rows)]


def runs_of(*rows, project=None, **options):
    """Rows as a JSON file would give them. Each gets an id (r0, r1, ...) and a time unless it has one."""
    project = project or Project()
    batch = conform(frame_of(numbered(rows)), TABLES["runs"], Source(path="runs.jsonl"), project)
    assert batch.rejected.is_empty(), batch.rejected
    places = pl.int_range(len(rows), eager=True)
    return Runs(project, batch.rows.select, lambda family: (batch.rows[family], places), **options)


def ask(runs, *measures, cohort=None, **query):
    return answer(select(runs, checked(Cohort, cohort or {})), checked(Query, {"measures": list(measures), **query}))


def values(result):
    """{group: first measure's value}. A group of one key is its text."""
    return {
        row.group_values[0] if len(row.group_values) == 1 else tuple(row.group_values): row.cells[0].value
        for row in result.rows
    }


def sweep(count=12):
    """A small study with every grain."""
    return numbered(
        {
            "scenario_name": "relay" if number % 4 else "market",
            "status": "done",
            "cost_usd": 1 + number / 4,
            "knobs": {"noise": number % 3 / 5, "mode": ["loose", "strict"][number % 2]},
            "labels": ["study", f"phase={['pilot', 'main, late'][number % 2]}"],
            "agents": [{"id": "scout", "role": "Scout", "model": "small"}],
            "metrics": {
                "success": {
                    "score": number / count,
                    "unit": "fraction",
                    "per_round": {"1": number % 2, "2": 1},
                    "per_agent": {"scout": number},
                    "keyed": [{"keys": {"topic": "slots"}, "value": 0.5}],
                }
            },
        }
        for number in range(count)
    )


def event(kind, second=0, **fields):
    return {"event_type": kind, "timestamp": f"2026-05-28T20:27:{second:02}Z", **fields}


def started(**knobs):
    return event("simulation_started", scenario_name="relay", provider="acme", scenario_config=knobs)


def ended(second=30, **fields):
    return event("simulation_ended", second, **{"reason": "scenario_complete", "total_messages": 7} | fields)


def report(**scores):
    return {"measurements": [{"metric_name": name, "score": score} for name, score in scores.items()]}


def write_run(root, name=EPOCH, events=None, files=None):
    """A run of the scenario `relay`. An event that is text is written as it is."""
    lines = [each if isinstance(each, str) else json.dumps(each) + "\n" for each in events or [started(), ended()]]
    write_files(root / "relay" / str(name), {"relay.jsonl": "".join(lines), **(files or {})})

"""A cache outlives an upgrade, so a stage whose output changes must get a new version in pipeline/version.py.

stage_outputs.json holds a digest of each stage's output for the project below. To record it anew, run
`python -m tests.steps.test_versions`. Add `--same-version` if no release has had the present versions, or if only the
stage's input has changed.
"""

import base64
import dataclasses
import json
import random
import re
import sys
import tempfile
import zlib
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pyarrow import feather, parquet

from pipeline.steps.analyse import last_analysis
from pipeline.steps.context import open_run
from pipeline.steps.run import run_steps
from pipeline.store.cache import digest
from pipeline.tables import TABLES
from pipeline.traffic.aggregate import aggregate_days
from pipeline.version import STAGE_VERSIONS
from reports.kinds import KINDS
from tests.steps.shop import DASHBOARD, START, site_files
from tests.support.projects import write_project

RECORD = Path(__file__).with_name("stage_outputs.json")


def write_sample(folder):
    """A small synthetic project with rows in every table, in several formats."""
    draw, rows = random.Random(1), {table: [] for table in TABLES}

    def spent():
        return {"model": draw.choice(["big", "small"]), "input_tokens": draw.randrange(900), "output_tokens": 50}

    for n in range(600):
        time, variant, user = START + timedelta(minutes=9 * n), "ab"[n % 2], f"user-{n % 400}"
        call = {"time": time, "feature": "chat", "variant": variant, "user_id": user, "request_id": n, "run_id": n // 4}
        status = "ok" if n % 23 else "timeout"
        rows["requests"].append(call | spent() | {"status": status, "latency_ms": draw.randrange(200, 2000)})
        rows["exposures"].append({"time": time, "feature": "banner", "variant": variant, "user_id": user})
        if draw.random() < (0.3, 0.5)[n % 2]:
            rows["events"].append({"time": time + timedelta(minutes=1), "user_id": user, "name": "buy", "value": n % 7})
    for n in range(24):
        time, card = START + timedelta(hours=n), {"card_id": n}
        test = {"experiment": "fixes", "variant": "ab"[n % 2]}
        rows["runs"].append(card | test | {"run_id": f"run-{n}", "time": time, "status": "succeeded"})
        rows["usage"].append({"run_id": f"run-{n}"} | spent())
        rows["cards"].append(card | {"column": "done", "title": f"Card {n}"})
        rows["pins"].append(card | test)
        rows["card_events"] += [card | {"time": time, "kind": kind} for kind in ("created", "pr_merged")]
        trial = {"time": time, "evaluation": "sums", "task_id": n}
        rows["trials"] += [trial | spent() | {"variant": name, "score": draw.randrange(2)} for name in "ab"]
    rows["routing"] = [
        {"time": START, "feature": name, "variant": one, "weight": 1} for name in ("chat", "banner") for one in "ab"
    ]
    formats = {"requests": "jsonl.gz", "runs": "json"}
    names = {table: f"{table}.{formats.get(table, 'csv')}" for table in TABLES}
    metrics = {"bought": {"conversion": "buy", "primary": True}, "revenue": {"value": "sum(buy)"}}
    settings = {
        "schedule": "manual",
        "sources": names,
        "prices": {"big": {"input": 3, "output": 15}, "small": {"input": 1, "output": 2}},
        "features": {"chat": {"metrics": metrics}, "banner": {"metrics": metrics}},
    }
    files = {names[table]: rows[table] for table in TABLES}
    return write_project(folder, settings, files | {"dashboards/costs.yaml": DASHBOARD})


def plain(value):
    """Returns the value without what may differ between runs: last digits, the order of rows, and cache keys."""
    if isinstance(value, pl.DataFrame):
        return value.columns, sorted(map(repr, plain(value.rows())))
    if dataclasses.is_dataclass(value):
        return plain(vars(value))
    if isinstance(value, dict):
        return sorted((repr(key), plain(item)) for key, item in value.items())
    if isinstance(value, np.ndarray | list | tuple):
        return [plain(item) for item in (value.tolist() if isinstance(value, np.ndarray) else value)]
    return f"{value:.6g}" if isinstance(value, float) else re.sub("[0-9a-f]{32}", "", str(value))


def markup(content):
    """Returns a page or a pack of views without its drawings and the digests in its links."""
    if packed := re.fullmatch(rb'readout.addViews\("\w+","(.*)"\);\n', content):
        content = zlib.decompress(base64.b64decode(packed[1]))
    return re.sub(rb"(?s)<svg.*?</svg>|\.[0-9a-f]{16}(?=\.)", b"", content)


def stage_outputs(folder):
    project = write_sample(folder)
    assert run_steps(project)[1] == {}
    files = {path: content for path, content in site_files(folder).items() if "/" in path}
    reports = {path.removesuffix("report.json"): files[path] for path in files if path.endswith("/report.json")}
    assert {path.partition("/")[0] for path in reports} >= {k.folder for k in KINDS.values() if not k.reads_reports}
    with open_run(project) as run:
        days = aggregate_days(project, run.store)
        summaries = [one.summary for kind in KINDS.values() for one in last_analysis(run, kind).reports.values()]
        parts = {table: run.store.contents(table).parts for table in TABLES}
    read = {".arrow": feather.read_table, ".parquet": parquet.read_table}
    stored = [read[Path(key).suffix](folder / ".readout" / key) for keys in parts.values() for key in keys]
    pages = [markup(files[path]) for path in files if path.startswith(tuple(reports)) and not path.endswith(".json")]
    outputs = {
        "ingest": sorted(sorted(map(repr, plain(part.to_pylist()))) for part in stored),
        "aggregate": plain([days.index.requests, days.index.exposures, days.events, days.spend_tables()]),
        "analyse": plain([{path: json.loads(text) for path, text in reports.items()}, summaries]),
        "render": sorted(pages),
    }
    return {stage: {"version": STAGE_VERSIONS[stage], "output": digest(outputs[stage])} for stage in STAGE_VERSIONS}


def unversioned(now, recorded):
    """Returns the stages whose output has changed while their version has not."""
    return [
        stage for stage in now if now[stage] != recorded[stage] and now[stage]["version"] == recorded[stage]["version"]
    ]


def test_a_stage_whose_output_changes_has_a_new_version(tmp_path):
    now, recorded = stage_outputs(tmp_path), json.loads(RECORD.read_text())
    assert not unversioned(now, recorded), "Raise their numbers in STAGE_VERSIONS, then see the top of this file."
    assert now == recorded, "Record the new versions: python -m tests.steps.test_versions"


@pytest.mark.slow
def test_a_change_to_a_page_is_noticed_and_laid_to_that_stage_alone(tmp_path, monkeypatch):
    before = stage_outputs(tmp_path / "before")
    monkeypatch.setattr("reports.page.Page.minute", lambda page, moment: "some time")
    assert unversioned(stage_outputs(tmp_path / "after"), before) == ["render"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        outputs = stage_outputs(Path(scratch))
    if "--same-version" not in sys.argv and (stages := unversioned(outputs, json.loads(RECORD.read_text()))):
        sys.exit(f"First raise the version of {', '.join(stages)} in pipeline/version.py, or add --same-version.")
    RECORD.write_text(json.dumps(outputs, indent=1) + "\n")

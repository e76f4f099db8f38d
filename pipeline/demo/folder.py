"""Writing the demo project into a folder."""

import json
import re
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from pipeline.config.load import load_project
from pipeline.config.project import Project
from pipeline.demo.board import board_tables
from pipeline.demo.decision import write_demo_decision
from pipeline.demo.drills import drill_runs
from pipeline.demo.flag import flag_tables
from pipeline.demo.traffic import STORIES, traffic_tables
from pipeline.demo.trials import trials_table
from pipeline.errors import UserError
from pipeline.publish.hold import read_hold
from pipeline.store.blobs import open_blobs

_SEED = 1
_MARK = Path("data", "SYNTHETIC.txt")
_MARK_TEXT = "These files are synthetic. `readout demo` wrote them, and writes them again each time it runs here.\n"


def example_project() -> Path:
    """A wheel carries a copy of the checkout's config/ folder."""
    packaged = Path(__file__).parent / "project"
    return packaged if packaged.is_dir() else Path(__file__).resolve().parents[2] / "config"


def write_demo(folder: Path, end: datetime) -> Path:
    """Write the project, with data that ends at `end`, and return its project file. Edits to the project stay."""
    example = example_project()
    is_example = folder.resolve() == example and not (folder / "data").exists()
    if folder.exists() and not (is_example or (folder / _MARK).is_file() or _is_empty(folder)):
        raise UserError(
            f"{folder} is there already, and is not a demo's folder. Name a new or empty one: readout demo FOLDER"
        )
    try:
        _write_if_missing(folder / _MARK, _MARK_TEXT)
        _write_if_missing(folder / "readout.yaml", _standing_alone((example / "readout.yaml").read_text("utf-8")))
        for dashboard in example.glob("dashboards/**/*.yaml"):
            _write_if_missing(folder / dashboard.relative_to(example), dashboard.read_text("utf-8"))
        _write_data(folder / "data", end)
        write_demo_decision(load_project(folder / "readout.yaml"))
    except OSError as error:
        raise UserError(f"Cannot write the demo to {folder}: {error.strerror}. Name another folder.") from error
    return folder / "readout.yaml"


def stores_only_demo_data(project: Project) -> bool:
    """Whether it has a store, and nothing in it could be missed. The user may have added sources of their own."""
    paths = [source.path or "" for sources in project.sources.values() for source in sources]
    has_own_store = project.store == Project().store and (project.folder / project.store).exists()
    return has_own_store and all(path.startswith("data/") for path in paths)


def forget_snapshots(project: Project) -> None:
    """Unless a rollback holds the site at one of them."""
    store = open_blobs(project.locate(project.store))
    if not read_hold(store):
        store.delete(list(store.list("snapshots/")))


def _is_empty(folder: Path) -> bool:
    return folder.is_dir() and not any(folder.iterdir())


def _write_if_missing(path: Path, text: str) -> None:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")


def _standing_alone(project_file: str) -> str:
    """It publishes inside its own folder, and nothing feeds it, so it must not be reported as stale."""
    project_file = re.sub(r"(?m)^publish:.*$", "publish: site", project_file)
    return re.sub(r"(?m)^(schedule:) *(.*)$", r"\1 manual  # or cron, such as \2", project_file)


def _write_data(data: Path, end: datetime) -> None:
    def dated(rows: pl.DataFrame) -> pl.DataFrame:
        before = pl.duration(milliseconds=(pl.col("time") * 86_400_000).cast(pl.Int64))
        return rows.with_columns(time=pl.lit(end) + before) if "time" in rows.columns else rows

    def write_csv(name: str, rows: pl.DataFrame) -> None:
        rows.write_csv(data / f"{name}.csv", datetime_format="%Y-%m-%dT%H:%M:%S%.3fZ")

    board_rng, drill_rng, *feature_rngs, trials_rng, flag_rng = np.random.default_rng(_SEED).spawn(4 + len(STORIES))
    for name, rows in board_tables(board_rng).items():
        write_csv(name, dated(rows))
    for feature, rng in zip(STORIES, feature_rngs, strict=True):
        tables = {name: dated(rows) for name, rows in traffic_tables(feature, rng).items()}
        tables["requests"].write_parquet(data / f"requests-{feature}.parquet")
        write_csv(f"events-{feature}", tables["events"].rename({"time": "occurred_at"}))
        write_csv(f"routing-{feature}", tables["routing"])
    for name, rows in flag_tables(flag_rng).items():
        write_csv(f"drafts-{name}", dated(rows))
    dated(trials_table(trials_rng)).write_parquet(data / "trials.parquet")
    runs = [run | {"time": (end + timedelta(days=run["time"])).isoformat()} for run in drill_runs(drill_rng)]
    (data / "drill-runs.jsonl").write_text("".join(json.dumps(run) + "\n" for run in runs), "utf-8")

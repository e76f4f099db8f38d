"""Bringing `runs` in step with its folders of simulation runs. Each run's folder changes as one file does."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from pathlib import Path

import polars as pl

from pipeline.config.project import Project
from pipeline.config.sources import Source
from pipeline.errors import UserError
from pipeline.ingest.glossogen import RunFolder, find_runs, read_runs
from pipeline.ingest.listing import exists, matching_paths
from pipeline.ingest.tracking.entries import Origin
from pipeline.store.change import Change
from pipeline.store.records import FileRecord
from pipeline.store.status import EXAMPLES, Intake

_RUNS_AT_ONCE = 2_000


def sync_run_folders(
    project: Project,
    change: Change,
    origins: list[Origin],
    backfill: tuple[datetime, datetime] | None,
    progress: Callable[[int, int], None],
) -> Intake:
    """A record's `run_id` is how its run is known again if its root folder moves."""
    stored = {record.name: change.files.pop(record.id) for record in change.records("folder")}
    listed = _list(project, origins, {record.source for record in stored.values()})
    changed = []
    for name, (folder, origin) in listed.items():
        old = stored.pop(name, None)
        same = old and (old.digest, old.reader) == (folder.signature, origin.reader)
        if old and same and not (backfill and old.overlaps(*backfill)):
            change.files[old.id] = origin.owning(replace(old, state="present") if old.gone else old)
        else:
            record = FileRecord(change.new_file_id(), name, "folder", digest=folder.signature, run_id=folder.run_id)
            changed.append((folder, origin.owning(record)))
    sources = {origin.place: origin.source for origin in origins}
    for start in range(0, len(changed), _RUNS_AT_ONCE):
        progress(start, len(changed))
        for place, runs in groupby(changed[start : start + _RUNS_AT_ONCE], lambda run: run[1].source_index):
            _read(project, change, sources[place], list(runs))
    if changed:
        progress(len(changed), len(changed))

    run_ids = {folder.run_id for folder, _ in listed.values()}
    labels = {origin.label for origin in origins}
    intake = Intake()
    for old in (old for old in stored.values() if old.rows_stored and old.run_id not in run_ids):
        if old.gone:
            change.files[old.id] = old
        elif old.source in labels or not exists(project, old.name):
            change.files[old.id] = replace(old, state="vanished")
            intake.vanished.append(old.name)
        else:
            intake.dropped.append(old.name)
    return intake


def _list(project: Project, origins: list[Origin], had_runs: set[str]) -> dict[str, tuple[RunFolder, Origin]]:
    listed = {}
    for origin in origins:
        roots = [root for root in matching_paths(project, origin.label) if Path(root[1]).is_dir()]
        if not roots and origin.label not in had_runs:
            raise UserError(
                f"No folder on this machine matches {origin.label}, a source of runs. "
                "Name the one that holds <scenario>/<epoch>/<scenario>.jsonl."
            )
        for name, location in roots:
            for folder in find_runs(Path(location), project.keyed_files):
                listed[f"{name.rstrip('/')}/{folder.run_id}"] = folder, origin
    return listed


def _read(project: Project, change: Change, source: Source, runs: list[tuple[RunFolder, FileRecord]]) -> None:
    batch = read_runs([folder for folder, _ in runs], source=source, project=project)
    places = batch.rows["line"]
    ids = pl.Series([record.id for _, record in runs])
    change.add_rows(batch.rows.with_columns(line=pl.lit(1, pl.Int64), file=ids.gather(places)))
    times = dict(zip(places, batch.rows["time"], strict=True))
    problems = defaultdict(list)
    for place, file, line, reason in batch.problems.select("folder", "file", "line", "reason").rows():
        problems[place].append((line or 0, f"{file.rpartition('/')[2]}: {reason}"))
    for place, (_, record) in enumerate(runs):
        change.files[record.id] = replace(
            record,
            rows_read=1,
            rows_stored=int(place in times),
            rows_set_aside=len(problems[place]),
            set_aside=problems[place][:EXAMPLES],
            first=times.get(place),
            last=times.get(place),
            newest=times.get(place),
        )

"""Run folders as rows of the `runs` table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from pipeline.config.project import Project
from pipeline.config.sources import Source
from pipeline.config.spelling import snake_case
from pipeline.ingest.cells import cell_text
from pipeline.ingest.glossogen.events import RunEvents, read_events, seconds_of
from pipeline.ingest.glossogen.folders import (
    LABELS,
    MANIFESTS,
    REPLACED_KNOBS,
    STREAM,
    FolderProblem,
    RunFiles,
    RunFolder,
)
from pipeline.ingest.glossogen.mapping import mapped
from pipeline.ingest.glossogen.scores import add_keyed_files, add_report
from pipeline.ingest.run_lists import RunLists, as_lists, number, whole_number
from pipeline.store.dtypes import schema_of
from pipeline.tables import TABLES

_PROBLEMS = {"folder": pl.Int64, "file": pl.String, "line": pl.Int64, "reason": pl.String}


@dataclass(frozen=True)
class FolderBatch:
    rows: pl.DataFrame  # `line` is the folder's place among those that were read
    problems: pl.DataFrame  # folder, file, line, reason


def read_runs(
    folders: Sequence[RunFolder], *, source: Source | None = None, project: Project | None = None, keyed: bool = True
) -> FolderBatch:
    """A row for each folder whose log can be opened. Without `keyed`, the keyed files are left unread."""
    problems: list[FolderProblem] = []
    files = [RunFiles(folder, place, problems) for place, folder in enumerate(folders)]
    rows = _rows(files, keyed)
    if source and project and (source.columns or source.constants or source.values):
        batch = mapped(rows, source, project)
        for line, reason in batch.rejected.select("line", "reason").iter_rows():
            run = files[rows["line"][line - 1]]
            run.note(f"{run.folder.scenario}.jsonl", reason)
        rows = batch.rows
    return FolderBatch(rows, pl.DataFrame(problems, _PROBLEMS, orient="row"))


def read_keyed(folders: Sequence[RunFolder]) -> FolderBatch:
    """Only `run_id` and `keyed_scores`."""
    problems: list[FolderProblem] = []
    lists = RunLists()
    for row, folder in enumerate(folders):
        add_keyed_files(RunFiles(folder, row, problems), lists, row)
    scores = as_lists("keyed_scores", lists.entries("keyed_scores"), len(folders))
    run_ids = pl.Series("run_id", [folder.run_id for folder in folders], pl.String)
    return FolderBatch(pl.DataFrame([run_ids, scores]), pl.DataFrame(problems, _PROBLEMS, orient="row"))


def _rows(folders: list[RunFiles], keyed: bool) -> pl.DataFrame:
    lists = RunLists()
    runs: list[dict[str, Any]] = []
    for files in folders:
        try:
            log = read_events(files)
        except OSError as error:
            files.note(f"{files.folder.scenario}.jsonl", f"the file cannot be opened: {error.strerror}")
            continue
        row = len(runs)
        _add_setup(files, log, lists, row)
        add_report(files, lists, row)
        if keyed:
            add_keyed_files(files, lists, row)
        run = _own_columns(files, log, _derivation(files, lists, row))
        if run["cost_usd"] is None:
            lists.add("model_usage", [(row, model, *map(whole_number, used)) for model, used in log.tokens.items()])
        runs.append(run)
    schema = {**schema_of(TABLES["runs"]), "line": pl.Int64()}
    return pl.DataFrame(runs, schema).hstack(lists.columns(len(runs)))


def _add_setup(files: RunFiles, log: RunEvents, lists: RunLists, row: int) -> None:
    knobs = log.started.get("scenario_config")
    lists.add_knobs(row, (knobs if isinstance(knobs, dict) else {}) | (files.json(REPLACED_KNOBS, dict) or {}))
    lists.add_labels(row, files.json(LABELS, list) or [])
    lists.add("agents", [(row, agent, *described) for agent, described in log.agents.items()])


def _derivation(files: RunFiles, lists: RunLists, row: int) -> str | None:
    for name, derivation in MANIFESTS.items():
        if (manifest := files.json(name, dict)) is not None:
            # A manifest may say where its source lay on someone's disk, which is not ours to publish.
            lists.add_lineage(row, {key: value for key, value in manifest.items() if not key.endswith("_dir")})
            replaces_nobody = derivation == "replace_agent" and not manifest.get("replaced_agent_id")
            return "resume_at_round" if replaces_nobody else derivation
    return None


def _own_columns(files: RunFiles, log: RunEvents, derivation: str | None) -> dict[str, Any]:
    folder = files.folder
    is_derived = not folder.files.isdisjoint(MANIFESTS)
    run = {
        "line": files.place,
        "run_id": folder.run_id,
        "time": folder.epoch * 1_000_000,
        "scenario_name": cell_text(log.started.get("scenario_name")) or folder.scenario,
        "provider": cell_text(log.started.get("provider")) or None,
        "derivation_type": derivation,
        "current_round": log.current_round,
    }
    if log.ended is None:
        status = "in_progress" if STREAM in folder.files else "starting" if is_derived else "error"
        return run | {"status": status, "total_messages": log.messages, "cost_usd": None}
    # A derived run's log begins with the events of its source.
    start, end = folder.epoch if is_derived else seconds_of(log.first), seconds_of(log.ended)
    return run | {
        "status": snake_case(cell_text(log.ended.get("reason"))) or None,
        "total_messages": whole_number(log.ended.get("total_messages")),
        "cost_usd": _not_negative(number(log.ended.get("total_cost_usd"))),
        "duration_seconds": None if start is None or end is None else _not_negative(round(end - start, 6)),
    }


def _not_negative(amount: float | None) -> float | None:
    return amount if amount is not None and amount >= 0 else None

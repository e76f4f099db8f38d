"""Recognising other tools' exports, and drafting their sources."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import polars as pl

from pipeline.config.sources import TOOL_TABLES, Format, Source
from pipeline.errors import UserError
from pipeline.ingest import limits
from pipeline.ingest.drafting.draft import Draft, Look
from pipeline.ingest.mapping import spelling
from pipeline.ingest.sampling import peek, sample_file
from pipeline.ingest.tools.inspect import MANIFESTS
from pipeline.ingest.unpack import open_unpacked
from pipeline.store.linking import linked
from pipeline.tables import TABLES, Table

Export = tuple[Format, str]  # a tool, and the first table that its files fill

# A file is such an export if it has all the keys or columns of one of these sets. The first match counts.
_SIGNS: dict[Export, list[set[str]]] = {
    ("claude-code", "requests"): [
        {"sessionid", "uuid", "type", "cwd"},
        {"sessionid", "parentuuid", "issidechain"},
        {"type", "summary", "leafuuid"},
        {"type", "snapshot", "trackedfilebackups"},
    ],
    ("codex", "requests"): [{"timestamp", "type", "payload", "cli_version"}],
    ("otlp", "requests"): [{"resourcespans"}, {"batches", "scopespans"}],
    ("inspect", "runs"): [{"version", "eval", "task_id", "dataset"}],
    ("litellm", "requests"): [{"starttime", "call_type", "spend"}, {"starttime", "call_type", "response_cost"}],
    ("langfuse", "requests"): [
        {"observations", "projectid"},
        {"observations", "traceid", "starttime"},
        {"traceid", "starttime", "type", "parentobservationid"},
        {"trace_id", "start_time", "type", "parent_observation_id"},
    ],
    ("langfuse", "events"): [
        {"timestamp", "name", "value", "data_type", "trace_id", "observation_id"},
        {"timestamp", "name", "value", "datatype", "traceid", "observationid"},
        {"timestamp", "name", "value", "datatype", "subject", "projectid"},
    ],
}
_AGENTS = ("claude-code", "codex")
_AGENT_FOLDERS = ("projects", "sessions", "archived_sessions")  # in which they keep their transcripts
_OWN_NAMES = {"feature": ("feature",), "variant": ("variant", "arm"), "user_id": ("user_id", "userid")}
_FILES_SAMPLED = 20
_FOLDERS_SEARCHED = 2000


def drafted_exports(paths: list[Path], folder: Path) -> tuple[list[tuple[Draft, list[str]]], list[Path]]:
    """A draft for each table that the tools' exports among these paths fill, with its patterns, and the other paths."""
    files: dict[Export, list[Path]] = {}
    patterns: dict[Export, list[str]] = {}
    others = []
    for path in sorted(set(paths)):
        found = list(_transcripts_in(path)) if path.is_dir() else []
        for export, root, transcripts in found:
            files.setdefault(export, []).extend(transcripts)
            patterns.setdefault(export, []).append(
                Path(glob.escape(str(_seen_from(folder, root))), "**/*.jsonl").as_posix()
            )
        if kind := _export_of(path):
            files.setdefault(kind, []).append(path)
        elif not found:
            others.append(path)
    placed = [
        (draft, patterns.get(export) or _patterns(its_files, folder))
        for export, its_files in files.items()
        for draft in _drafts(export, its_files)
    ]
    return placed, [path for path in others if not (("inspect", "runs") in files and path.name in MANIFESTS)]


def holds_transcripts(folder: Path) -> bool:
    """Whether it is a coding agent's folder, or one within that."""
    return any(_transcripts_in(folder))


def _transcripts_in(folder: Path) -> Iterator[tuple[Export, Path, list[Path]]]:
    """Each folder of transcripts, with its newest files. A folder with other logs among them is none."""
    for root in [folder / name for name in _AGENT_FOLDERS if (folder / name).is_dir()] or [folder]:
        newest = sorted(_json_lines_in(root), key=lambda file: file.stat().st_mtime)[-_FILES_SAMPLED:]
        kinds = list(map(_export_of, newest))
        for export in (export for export in _SIGNS if export[0] in _AGENTS and kinds.count(export) > len(kinds) / 2):
            yield export, root, [file for file, kind in zip(newest, kinds, strict=True) if kind == export]


def _json_lines_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in islice(os.walk(folder), _FOLDERS_SEARCHED):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (file for name in names if name.endswith(".jsonl") and (file := Path(parent, name)).is_file())


def _export_of(file: Path) -> Export | None:
    if not file.is_file():
        return None
    if file.suffix == ".eval":
        return "inspect", "runs"
    with open_unpacked(file) as stream:
        start = stream.read(limits.MB).decode(errors="replace").lstrip("\ufeff \t\r\n")
    names = set(re.findall(r'(?<!\\)"(\w+)"\s*:', start)) if start.startswith(("{", "[")) else set()
    with suppress(UserError):
        names = names or set(peek(file, str(file), TABLES["requests"], Source(path=str(file))).columns)
    names = set(map(spelling, names))
    return next((export for export, signs in _SIGNS.items() if any(sign <= names for sign in signs)), None)


def _seen_from(folder: Path, path: Path) -> Path:
    return Path(os.path.relpath(path.resolve(), folder))


def _patterns(files: list[Path], folder: Path) -> list[str]:
    """These tools name their files at random, so a pattern takes a folder's, unless one of them was not named."""
    names = [_seen_from(folder, file) for file in files]
    paths = []
    for parent, ending in dict.fromkeys((name.parent, name.suffix) for name in names):
        pattern = Path(glob.escape(parent.as_posix()), f"*{ending}").as_posix()
        alike = {name for name in names if (name.parent, name.suffix) == (parent, ending)}
        matched = {Path(name) for name in glob.glob(pattern, root_dir=folder)}  # noqa: PTH207
        is_theirs = parent != Path() and {name for name in matched if name.name not in MANIFESTS} == alike
        paths += [pattern] if is_theirs else sorted(name.as_posix() for name in alike)
    return paths


def _drafts(export: Export, files: list[Path]) -> list[Draft]:
    """For the export's first table, and for each later one of the tool that these files have rows for."""
    tool, first = export
    drafts = [_draft(tool, TABLES[first], files)]
    for name in TOOL_TABLES[tool][TOOL_TABLES[tool].index(first) + 1 :]:
        with suppress(UserError):
            drafts.append(_draft(tool, TABLES[name], files))
    return drafts


def _draft(tool: Format, table: Table, files: list[Path]) -> Draft:
    rows, paths = _read(tool, table, files, {})
    columns = {}
    for ours, names in _OWN_NAMES.items():
        named = [path for path in paths if spelling(path.rpartition(".")[2]) in names]
        if named and ours in table.columns and not (ours == "user_id" and rows["user_id"].count()):
            columns[ours] = named[0]
    names_a_variant = "variant" in columns
    if tool == "litellm" and not names_a_variant and _splits_a_group(rows):
        columns = {"feature": "model_group", **columns, "variant": "model"}
    rows = _read(tool, table, files, columns)[0] if columns else rows
    found = {name: name for name in table.columns if rows[name].count()}
    if table.name == "runs":
        scorers = rows["keyed_scores"].explode().struct.field("metric").drop_nulls().unique(maintain_order=True)
        found |= {f"metric.{name}": f"metric.{name}" for name in map(spelling, scorers) if name in scorers}
    options = {"format": tool} | ({"columns": columns} if columns else {})
    draft = Draft(table, Look(files[-1], rows.select(*table.columns)), found, options)
    if tool in _AGENTS:  # nobody split an agent's calls between its models, so there is no test to set up
        found.pop("variant", None)
    elif not names_a_variant and table.name == TOOL_TABLES[tool][0]:
        draft.guesses.append(f"the {tool} export names no variant, so its models are compared.")
    return draft


def _splits_a_group(rows: pl.DataFrame) -> bool:
    """Several models behind one name that callers ask for is how LiteLLM's router runs an experiment."""
    at_once = pl.col("status") == "ok", pl.col("attempt") == 1, pl.col("retries").fill_null(0) == 0
    return bool(rows.filter(at_once).select((pl.col("model").n_unique().over("variant") > 1).any()).item())


def _read(tool: Format, table: Table, files: list[Path], columns: dict[str, str]) -> tuple[pl.DataFrame, list[str]]:
    """The rows of the last few files, and the paths into their tags and metadata."""
    source = Source(path="*", format=tool, columns=columns)
    samples = [sample_file(file, table, source) for file in files[-_FILES_SAMPLED:]]
    if failure := next((sample.failure for sample in samples if sample.batch is None), None):
        raise UserError(failure)
    rows = linked(
        pl.concat([sample.batch.rows for sample in samples if sample.batch], how="diagonal_relaxed"), table
    ).rows
    if table.name == "requests":
        rows = rows.filter(pl.col("purpose").is_null())
    if rows.is_empty():
        raise UserError(f"{files[-1]} is an export of {tool}, but holds no {table.name} to draft a source from.")
    return rows, [path for sample in samples for path in sample.header if path not in table.columns]

"""The text of a new project file."""

import glob
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import indent
from typing import Any

from pipeline.errors import UserError
from pipeline.ingest.drafting.draft import Draft, Look
from pipeline.ingest.drafting.exports import drafted_exports
from pipeline.ingest.drafting.growth import is_growing
from pipeline.ingest.drafting.metrics import starter_dashboard, starter_features
from pipeline.ingest.drafting.sources import drafts_of

SCHEMA_FILE = "readout.schema.json"

_PAGE = f"""\
# yaml-language-server: $schema={SCHEMA_FILE}
# Paths start at this file's folder. ${{{{NAME}}}} reads an environment variable.
title: {{title}}
timezone: UTC          # for day boundaries, and for times that carry no zone
schedule: {{schedule}}
store: .readout        # or s3://bucket/prefix
publish: site          # or s3://bucket/prefix

# Every table is optional: requests, events, exposures, routing, runs, usage, cards, card_events, pins, trials.
sources:
{{sources}}
# Dollars per million tokens, for rows that bring no cost. Well-known models have their list prices.
# prices:
#   model-a: {{{{input: 3, output: 15}}}}

# What success means for each feature. The first metric decides, unless another has `primary: true`.
features:
{{features}}"""
_HOURLY = '"0 * * * *"  # when `readout ui` refreshes the site'
_MANUAL = 'manual       # these files have no recent rows; for live logs, write "0 * * * *"'
_SOURCES = """\
  # requests: logs/*.jsonl.gz   # needs time and feature
  # events:                     # needs time, user_id and name
  #   path: exports/events-*.csv
  #   columns: {user_id: device_id, name: event_name}   # ours: theirs
"""
_ROUTING = """\
  # If users were split at random, say when and how. Until then, results are marked as observational.
  # routing:
  #   rows:
"""
_FEATURES = """\
  # chat:
  #   metrics:
  #     copied: {conversion: copy}
  #     spend: {value: sum(call.cost_usd)}
"""


@dataclass(frozen=True)
class NewProject:
    text: str
    dashboards: dict[str, str] = field(default_factory=dict)
    summary: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)


def blank_project(folder: Path) -> NewProject:
    sources = _SOURCES + _routing_example("2026-09-01", "chat", ["a", "b"])
    return NewProject(_PAGE.format(title=_flow(folder.name), schedule=_HOURLY, sources=sources, features=_FEATURES))


def drafted_project(files: list[Path], folder: Path) -> NewProject:
    placed, files = drafted_exports(files, folder)
    every_series = _series(files)
    looks = [Look.at(series[-1]) for series in every_series]
    if empty := [look.path for look in looks if look.cells.is_empty()]:
        raise UserError(f"{empty[0]} has no rows to draft a source from. Leave it out.")
    for series, its_drafts in zip(every_series, drafts_of(looks), strict=True):
        placed += [(draft, _paths(series, folder)) for draft in its_drafts]
    drafts, summary = [draft for draft, _ in placed], []
    sources: dict[str, list[dict[str, Any]]] = {}
    for draft, paths in placed:
        for path in paths:
            sources.setdefault(draft.table.name, []).append({"path": path, **draft.settings()})
            summary.append(f"{draft.table.name}: {path}")
    text = "".join(_table(name, entries) for name, entries in sources.items())
    if "routing" not in sources:
        split = [
            draft for draft in drafts if draft.table.name in ("requests", "exposures") and "variant" in draft.found
        ]
        text += "".join(map(_routing_for, split[-1:]))
    features = indent(_block(starter_features(drafts), depth=3), "  ") or _FEATURES
    dashboards = {}
    if dashboard := starter_dashboard(drafts):
        charts = "".join(_item(chart) for chart in dashboard["charts"])
        dashboards["dashboards/runs.yaml"] = f"name: {dashboard['name']}\ncharts:\n{indent(charts, '  ')}"
    schedule = _HOURLY if any(map(is_growing, drafts)) else _MANUAL
    page = _PAGE.format(title=_flow(folder.name), schedule=schedule, sources=text, features=features)
    return NewProject(page, dashboards, summary, [guess for draft in drafts for guess in draft.guesses])


def _series(files: list[Path]) -> list[list[Path]]:
    """Files whose names differ only in their numbers are one source."""
    series: dict[str, list[Path]] = {}
    for file in sorted(set(files)):
        if not file.is_file():
            raise UserError(f"{file} is not a file. Name data files, or one folder to hold a new project.")
        series.setdefault(_pattern(file), []).append(file)
    return list(series.values())


def _pattern(file: Path) -> str:
    return re.sub(r"\d+([-_T:.]\d+)*", "*", glob.escape(file.as_posix()))


def _paths(series: list[Path], folder: Path) -> list[str]:
    """A pattern, so that tomorrow's file is read too, unless it would take in a file that was not named."""
    names = [Path(os.path.relpath(file.resolve(), folder)) for file in series]
    shared = Path(os.path.commonpath([name.parent for name in names]))
    pattern = Path(glob.escape(shared.as_posix()), _pattern(names[0].relative_to(shared))).as_posix()
    matched = {Path(name) for name in glob.glob(pattern, root_dir=folder)}  # noqa: PTH207
    return [pattern] if len(names) > 1 and matched == set(names) else [name.as_posix() for name in names]


def _routing_for(draft: Draft) -> str:
    feature = draft.options.get("constants", {}).get("feature") or draft.look.distinct(draft.found["feature"]).first()
    return _routing_example("YYYY-MM-DD", str(feature), draft.look.distinct(draft.found["variant"]).head(8).to_list())


def _routing_example(day: str, feature: str, variants: list[str]) -> str:
    rows = [{"time": day, "feature": feature, "variant": variant, "weight": 1} for variant in variants]
    for row in rows[:1]:
        row["origin"] = True
    return _ROUTING + "".join(f"  #     - {_flow(row)}\n" for row in rows)


def _table(name: str, entries: list[dict[str, Any]]) -> str:
    if all(len(entry) == 1 for entry in entries):
        paths = [entry["path"] for entry in entries]
        return f"  {name}: {_flow(paths if len(paths) > 1 else paths[0])}\n"
    body = _block(entries[0]) if len(entries) == 1 else "".join(map(_item, entries))
    return f"  {name}:\n{indent(body, '    ')}"


def _item(mapping: dict[str, Any]) -> str:
    return "- " + indent(_block(mapping), "  ")[2:]


def _block(mapping: dict[str, Any], depth: int = 1) -> str:
    """Indented to a depth, and below that on one line each, where that fits."""
    lines = []
    for key, value in mapping.items():
        if isinstance(value, dict) and value and (depth > 1 or len(_flow(value)) > 80):
            lines.append(f"{_quoted(key)}:\n{indent(_block(value, depth - 1), '  ')}")
        else:
            lines.append(f"{_quoted(key)}: {_flow(value)}\n")
    return "".join(lines)


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_quoted(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    # A name from the data must not be taken for an environment variable.
    return _quoted(re.sub(r"\$(?=\{[A-Za-z_]\w*(:-[^{}]*)?\})", "$$", value))


def _quoted(value: str) -> str:
    is_plain = re.fullmatch(r"([A-Za-z_$]|\.\./)[\w./*()$-]*( [\w./*()-]+)*|\d{4}-\d\d-\d\d", value)
    if is_plain and value.lower() not in ("true", "false", "null", "yes", "no", "on", "off"):
        return value
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08x}" for letter in quoted)

"""A run's evaluation report, and the keyed files beside it."""

import re
from collections.abc import Iterator
from typing import Any

from pipeline.config.keyed_files import KeyedFile
from pipeline.ingest.cells import cell_text
from pipeline.ingest.glossogen.folders import RunFiles
from pipeline.ingest.run_lists import RunLists, key_text, number, whole_number

_FIELD = re.compile(r"\{([^{}]+)\}")


def add_report(files: RunFiles, lists: RunLists, row: int) -> None:
    name = f"{files.folder.scenario}_report.json"
    report = files.json(name, dict) or {}
    seen = set()
    for measurement in _objects(files, name, report.get("measurements")):
        metric = cell_text(measurement.get("metric_name"))
        if not metric:
            files.note(name, "a measurement has no metric_name")
        elif metric not in seen:
            seen.add(metric)
            _add_measurement(files, name, metric, measurement, lists, row)


def _add_measurement(
    files: RunFiles, name: str, metric: str, measurement: dict[str, Any], lists: RunLists, row: int
) -> None:
    def score(value: object) -> float | None:
        found = number(value)
        if found is None and not isinstance(value, float | None):
            files.note(name, "a score is not a number")
        return found

    lists.add("metrics", [(row, metric, score(measurement.get("score")), cell_text(measurement.get("score_unit")))])
    for family, part, key, read in (
        ("round_scores", "per_round", "round_number", whole_number),
        ("agent_scores", "per_agent", "agent_id", cell_text),
    ):
        scores: dict[object, tuple[Any, ...]] = {}
        for entry in _objects(files, name, measurement.get(part)):
            at = read(entry.get(key))
            if at is None or at == "":
                files.note(name, f"a score in {part} has no {key}")
            else:
                scores[at] = (row, metric, at, score(entry.get("value")))
        lists.add(family, scores.values())


def add_keyed_files(files: RunFiles, lists: RunLists, row: int) -> None:
    declared = files.folder.keyed.by_file
    for name in sorted(files.folder.files.intersection(declared)):
        content = _content(files, name)
        for metric, keyed in declared[name]:
            fields = keyed.keys if isinstance(keyed.keys, dict) else {key: key for key in keyed.keys}
            scores = []
            for entry in _rows(files, name, content, keyed):
                value = entry.get(keyed.value) if keyed.value else 1
                if number(value) is not None and not isinstance(value, bool):
                    scores.append(({key: _key(entry, field) for key, field in fields.items()}, value))
                elif value is not None:
                    files.note(name, f"a row's {keyed.value} is not a number")
            lists.add_keyed(row, metric, scores)


def _content(files: RunFiles, name: str) -> list[dict[str, Any]]:
    if name.endswith(".json"):
        value: Any = files.json(name, dict, list)
        return [value] if isinstance(value, dict) else _objects(files, name, value)
    try:
        return [value for _, value in files.lines(name)]
    except OSError as error:
        files.note(name, f"the file cannot be opened: {error.strerror}")
        return []


def _rows(files: RunFiles, name: str, content: list[dict[str, Any]], keyed: KeyedFile) -> Iterator[dict[str, Any]]:
    def below(parent: dict[str, Any], step: str, inherit: bool) -> list[dict[str, Any]]:
        child = parent.get(step)
        children = [child] if isinstance(child, dict) else _objects(files, name, child)
        return [parent | child for child in children] if inherit else children

    rows = content
    for depth, step in enumerate(filter(None, keyed.rows.split("."))):
        rows = [row for parent in rows for row in below(parent, step, inherit=depth > 0)]
    yield from rows


def _key(row: dict[str, Any], field: str) -> object:
    return _FIELD.sub(lambda part: key_text(row.get(part[1])), field) if "{" in field else row.get(field)


def _objects(files: RunFiles, name: str, value: object) -> list[dict[str, Any]]:
    if value is None:
        return []
    entries = value if isinstance(value, list) else [None]
    objects = [entry for entry in entries if isinstance(entry, dict)]
    for _ in range(len(entries) - len(objects)):
        files.note(name, "an entry is not a JSON object in a list")
    return objects

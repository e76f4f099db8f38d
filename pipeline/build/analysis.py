"""The reports of one kind, worked out again only where their inputs changed."""

from collections.abc import Callable
from dataclasses import dataclass, field

import xxhash
from pydantic import BaseModel

from pipeline.build.shelf import read_index, write_index
from pipeline.build.tasks import tasks_of
from pipeline.config.project import Project
from pipeline.health.problems import Problem
from pipeline.kinds import TaskResult
from pipeline.store.cache import Cache
from pipeline.store.store import Store
from reports.kinds import ReportKind


class Analysed(BaseModel):
    name: str
    folder: str
    entry: str  # of its report.json on the shelf: a digest of that text
    flaws: list[str]


class _Result(BaseModel):
    reports: list[Analysed]
    notes: list[str]


class _Index(BaseModel):
    results: dict[str, _Result] = {}  # by task


@dataclass
class Analysis:
    kind: ReportKind
    shelf: Cache
    reports: list[Analysed] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    broken: dict[str, tuple[str, Problem]] = field(default_factory=dict)  # by folder: the report's name, and why
    halted: Problem | None = None  # why the whole kind could not be brought up to date
    redone: int = 0


def analyse(kind: ReportKind, project: Project, store: Store, has_rows: bool, on_work: Callable[[], None]) -> Analysis:
    """Never raises for a fault in an analysis, and never remembers one: the next run tries again."""
    analysis = Analysis(kind, store.cache(kind.folder))
    index = read_index(analysis.shelf, _Index)
    shelved = analysis.shelf.names()
    try:
        tasks = tasks_of(kind, project, store, has_rows)
        results = {
            key: result
            for key in tasks.keys
            if (result := index.results.get(key)) and all(report.entry in shelved for report in result.reports)
        }
        due = [key for key in tasks.keys if key not in results]
        if due:
            on_work()
        made = tasks.run(due) if due else {}
    except Exception as error:
        analysis.halted = Problem.of(error, project)
        return analysis

    for key, one in made.items():
        results[key] = _shelve(one, analysis.shelf, shelved)
        analysis.redone += len(one.reports)
        analysis.broken |= {folder: (name, Problem.of(why, project)) for folder, (name, why) in one.errors.items()}
    analysis.reports = sorted((r for result in results.values() for r in result.reports), key=lambda r: r.folder)
    analysis.notes = sorted(note for result in results.values() for note in result.notes)
    sound = {key: result for key, result in results.items() if not (key in made and made[key].errors)}
    if made or sound != index.results:
        write_index(analysis.shelf, _Index(results=sound), (report.entry for report in analysis.reports))
    return analysis


def _shelve(made: TaskResult, shelf: Cache, shelved: set[str]) -> _Result:
    reports = []
    for folder, report in made.reports.items():
        text = report.to_json()
        entry = xxhash.xxh3_128_hexdigest(text)
        if entry not in shelved:
            shelf.put(entry, text)
        reports.append(Analysed(name=report.name, folder=folder, entry=entry, flaws=made.flaws))
    return _Result(reports=reports, notes=made.notes)

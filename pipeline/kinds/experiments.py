"""The tasks that make the reports of card experiments: one for each, so that a new run redoes only its own."""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from importlib import import_module

from pydantic import BaseModel

from pipeline.cards.analyst import analysis_digests, with_agent_analyses
from pipeline.cards.board import BoardTables
from pipeline.cards.statuses import unexpected_statuses
from pipeline.costs.prices import price_list
from pipeline.errors import did_you_mean
from pipeline.kinds import AnalysisInputs, TaskResult, Tasks
from pipeline.store.cache import digest
from reports import paths


class _RowDigests(BaseModel):
    by_experiment: dict[str, str]
    unexpected_statuses: dict[str, int]


def tasks(inputs: AnalysisInputs) -> Tasks:
    project, store = inputs.project, inputs.store
    tables = cache(lambda: BoardTables.read(store.read))
    rows = inputs.cached("experiment-digests", _RowDigests, lambda: _row_digests(tables()))
    settings = digest(price_list(project), project.timezone, project.board, project.analyst)

    def keys_of(names: Collection[str]) -> dict[str, str]:
        analyses = {}
        if project.analyst:
            # Until the agent has been asked about an experiment, any new row gives that experiment another turn.
            analyses = dict.fromkeys(names, inputs.fingerprint) | analysis_digests(store.blobs, names)
        return {
            name: digest(name, settings, project.experiments.get(name), rows.by_experiment[name], analyses.get(name))
            for name in names
        }

    keys = keys_of(rows.by_experiment)
    notes = _status_notes(rows.unexpected_statuses) + [
        f"The project file has a card experiment {name!r}, and no run or pin names it.{did_you_mean(name, list(keys))}"
        for name in project.experiments
        if name not in keys
    ]

    def run(due: Sequence[str]) -> dict[str, TaskResult]:
        due_keys = set(due)
        results = _results(inputs, tables, [name for name, key in keys.items() if key in due_keys])
        # The keys are taken again, since the agent may just have answered.
        made = {key: results[name] for name, key in keys_of(results).items()}
        return made | {digest(notes): TaskResult(notes=notes)}

    return Tasks([*keys.values(), digest(notes)], run)


def _row_digests(board: BoardTables) -> _RowDigests:
    return _RowDigests(
        by_experiment={name: digest(own, board.first_event) for name, own in board.digests().items()},
        unexpected_statuses=unexpected_statuses(board.runs),
    )


def _results(inputs: AnalysisInputs, tables: Callable[[], BoardTables], names: list[str]) -> dict[str, TaskResult]:
    if not names:
        return {}
    results = {name: TaskResult() for name in names}

    def on_error(name: str, error: Exception) -> None:
        results[name].error_handler(paths.experiment_folder)(name, error)

    # SciPy takes a while to load, and many runs change no experiment.
    reports = import_module("pipeline.cards.report").experiment_reports(inputs.project, tables().only(names), on_error)
    reports, failures = with_agent_analyses(inputs.project, inputs.store.blobs, reports)
    for report in reports:
        results[report.name].reports = {paths.experiment_folder(report.name): report}
    for name, failure in failures.items():
        results[name].notes = [failure]
    return results


def _status_notes(statuses: dict[str, int], most: int = 10) -> list[str]:
    if not statuses:
        return []
    named = [f"{status[:40]!r} ({count:,})" for status, count in list(statuses.items())[:most]]
    more = f" and {len(statuses) - most:,} more" if len(statuses) > most else ""
    return [
        f"Some experiment runs have a status that Readout does not know: {', '.join(named)}{more}. "
        "They count toward no stop rate. If one is misspelt, map it under the source's `values`."
    ]

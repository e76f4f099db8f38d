"""The task that makes the reports of card experiments."""

from collections.abc import Sequence

from pipeline.cards.analyst import answers_fingerprint, with_agent_analyses
from pipeline.cards.board import BoardTables
from pipeline.cards.report import experiment_reports
from pipeline.cards.statuses import unexpected_statuses
from pipeline.kinds import AnalysisInputs, TaskResult, Tasks
from pipeline.store.cache import digest
from reports import paths


def tasks(inputs: AnalysisInputs) -> Tasks:
    project, store = inputs.project, inputs.store

    def key() -> str:
        return digest(inputs.fingerprint, project.board, project.analyst, answers_fingerprint(store.blobs))

    def run(_: Sequence[str]) -> dict[str, TaskResult]:
        result = TaskResult()
        tables = BoardTables.read(store.read)
        reports = experiment_reports(project, tables, on_error=result.error_handler(paths.experiment_folder))
        reports, result.notes = with_agent_analyses(project, store.blobs, reports)
        result.reports = {paths.experiment_folder(report.name): report for report in reports}
        result.notes += _status_notes(unexpected_statuses(tables.runs))
        return {key(): result}  # The key is taken again, since the agent may just have answered.

    return Tasks([key()], run)


def _status_notes(statuses: dict[str, int], most: int = 10) -> list[str]:
    if not statuses:
        return []
    named = [f"{status[:40]!r} ({count:,})" for status, count in list(statuses.items())[:most]]
    more = f" and {len(statuses) - most:,} more" if len(statuses) > most else ""
    return [
        f"Some experiment runs have a status that Readout does not know: {', '.join(named)}{more}. "
        "They count toward no stop rate. If one is misspelt, map it under the source's `values`."
    ]

"""The task that makes the Spend report."""

from collections.abc import Sequence

from pipeline.kinds import AnalysisInputs, TaskResult, Tasks
from pipeline.spend.report import spend_report
from pipeline.store.cache import digest
from pipeline.traffic.aggregate import aggregates_key, from_aggregates
from reports.kinds import KINDS


def tasks(inputs: AnalysisInputs) -> Tasks:
    project, store = inputs.project, inputs.store
    key = digest(inputs.fingerprint, aggregates_key(project, store))

    def run(_: Sequence[str]) -> dict[str, TaskResult]:
        report = spend_report(project, store, from_aggregates(project, store, lambda days: days.spend_tables()))
        return {key: TaskResult({KINDS["spend"].folder: report} if report else {})}

    return Tasks([key], run)

"""The task that makes the reports of A/B tests."""

from collections.abc import Sequence

from pipeline.kinds import AnalysisInputs, TaskResult, Tasks
from pipeline.retention.frozen import with_frozen_figures
from pipeline.store.cache import digest
from pipeline.traffic.report import feature_reports
from reports import paths


def tasks(inputs: AnalysisInputs) -> Tasks:
    project = inputs.project
    key = digest(inputs.fingerprint, project.features)

    def run(_: Sequence[str]) -> dict[str, TaskResult]:
        result = TaskResult()
        reports = feature_reports(
            project, inputs.store, result.error_handler(paths.feature_folder), result.notes.append
        )
        reports = with_frozen_figures(inputs.store, reports)
        result.reports = {paths.feature_folder(report.name): report for report in reports}
        return {key: result}

    return Tasks([key], run)

"""The task that makes the reports of A/B tests."""

from collections.abc import Sequence
from functools import partial

from pipeline.kinds import AnalysisInputs, TaskResult, Tasks, WrittenReport
from pipeline.retention.frozen import frozen_reports, with_frozen_figures
from pipeline.store.blobs import Blobs
from pipeline.store.cache import digest
from pipeline.traffic.report import finished_reports
from reports import paths
from reports.models.feature import FeatureReport


def tasks(inputs: AnalysisInputs) -> Tasks:
    project, store = inputs.project, inputs.store
    key = digest(inputs.fingerprint, project.features)

    def run(_: Sequence[str]) -> dict[str, TaskResult]:
        result = TaskResult()
        finish, on_error = partial(_written, store.blobs), result.error_handler(paths.feature_folder)
        reports = finished_reports(project, store, finish, on_error, result.notes.append)
        rest = frozen_reports(store.blobs, excluding=[report.name for report in reports])
        result.reports = {paths.feature_folder(report.name): report for report in reports}
        result.reports |= {paths.feature_folder(report.name): report for report in rest}
        return {key: result}

    return Tasks([key], run)


def _written(store: Blobs, report: FeatureReport) -> WrittenReport:
    return WrittenReport.of(with_frozen_figures(store, report))

"""The task that makes the reports of A/B tests."""

from collections.abc import Sequence
from functools import partial

from pipeline.kinds import AnalysisInputs, SerialisedReport, TaskResult, Tasks
from pipeline.retention.frozen import frozen_reports, with_frozen_figures
from pipeline.store.blobs import Blobs
from pipeline.store.cache import digest
from pipeline.traffic.report import map_feature_reports
from reports import paths
from reports.models.feature import FeatureReport


def tasks(inputs: AnalysisInputs) -> Tasks:
    project, store = inputs.project, inputs.store
    key = digest(inputs.fingerprint, project.features)

    def run(_: Sequence[str]) -> dict[str, TaskResult]:
        result = TaskResult()
        serialise, on_error = partial(_serialised, store.blobs), result.error_handler(paths.feature_folder)
        reports = map_feature_reports(project, store, serialise, on_error, result.notes.append)
        rest = frozen_reports(store.blobs, excluding=[report.name for report in reports])
        result.reports = {paths.feature_folder(report.name): report for report in reports}
        result.reports |= {paths.feature_folder(report.name): report for report in rest}
        return {key: result}

    return Tasks([key], run)


def _serialised(store: Blobs, report: FeatureReport) -> SerialisedReport:
    return SerialisedReport.of(with_frozen_figures(store, report))

"""The task that makes the reports of A/B tests."""

from collections.abc import Sequence

from pipeline.errors import did_you_mean
from pipeline.kinds import AnalysisInputs, TaskResult, Tasks
from pipeline.store.cache import digest
from pipeline.traffic.report import feature_reports
from reports import paths


def tasks(inputs: AnalysisInputs) -> Tasks:
    project = inputs.project
    key = digest(inputs.fingerprint, project.features)

    def run(_: Sequence[str]) -> dict[str, TaskResult]:
        result = TaskResult()
        reports = feature_reports(project, inputs.store, on_error=result.error_handler(paths.feature_folder))
        result.reports = {paths.feature_folder(report.name): report for report in reports}
        seen = [*(report.name for report in reports), *(name for name, _ in result.errors.values())]
        result.notes = [
            f"The project file has a feature {name!r}, and no request names it.{did_you_mean(name, seen)}"
            for name in project.features
            if name not in seen
        ]
        return {key: result}

    return Tasks([key], run)

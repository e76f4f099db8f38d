"""The task that makes the reports of evaluations."""

from collections.abc import Sequence

from pipeline.errors import did_you_mean
from pipeline.evaluations.report import evaluation_reports
from pipeline.kinds import AnalysisInputs, TaskResult, Tasks
from pipeline.store.cache import digest
from reports import paths


def tasks(inputs: AnalysisInputs) -> Tasks:
    project = inputs.project
    key = digest(inputs.fingerprint, project.evaluations)

    def run(_: Sequence[str]) -> dict[str, TaskResult]:
        result, trials = TaskResult(), inputs.store.read("trials")
        reports = evaluation_reports(project, trials, on_error=result.error_handler(paths.evaluation_folder))
        result.reports = {paths.evaluation_folder(report.name): report for report in reports}
        seen = trials["evaluation"].unique().to_list()
        result.notes = [
            f"The project file has an evaluation {name!r}, and no trial names it.{did_you_mean(name, sorted(seen))}"
            for name in project.evaluations
            if name not in seen
        ]
        return {key: result}

    return Tasks([key], run)

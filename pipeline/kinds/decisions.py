"""The task that makes the Decisions report. It reads only the reports that were decided on."""

from collections.abc import Sequence
from typing import cast

from pipeline.decisions.advice import DecidableReport
from pipeline.decisions.files import read_decisions
from pipeline.decisions.report import decision_report, report_folder
from pipeline.kinds import AnalysisInputs, TaskResult, Tasks
from pipeline.store.cache import digest
from reports.kinds import KINDS
from reports.site import parse_report


def tasks(inputs: AnalysisInputs) -> Tasks:
    files, problems = read_decisions(inputs.project)
    named = {report_folder(file.record.kind, file.record.name): KINDS[file.record.kind] for file in files}
    kinds = {folder: kind for folder, kind in named.items() if folder in inputs.reports}
    newest = inputs.store.status("requests").newest if KINDS["feature"] in kinds.values() else None
    key = digest(inputs.fingerprint, files, problems, [inputs.reports[folder].digest for folder in kinds], newest)

    def run(_: Sequence[str]) -> dict[str, TaskResult]:
        reports = {
            folder: cast(DecidableReport, parse_report(kind, inputs.reports[folder].read()))
            for folder, kind in kinds.items()
        }
        report = decision_report(files, problems, reports, inputs.project.zone, newest)
        return {key: TaskResult({KINDS["decision"].folder: report}, flaws=problems)}

    return Tasks([key] if files or problems else [], run)

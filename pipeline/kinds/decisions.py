"""The task that makes the Decisions report. It reads only Spend and the reports that were decided on."""

from collections.abc import Sequence
from typing import cast

from pipeline.decisions.advice import DecidableReport
from pipeline.decisions.files import read_decisions
from pipeline.decisions.report import decision_report, report_folder
from pipeline.decisions.rollout import retired_features
from pipeline.kinds import AnalysisInputs, TaskResult, Tasks
from pipeline.store.cache import digest
from reports.kinds import KINDS
from reports.models.spend import SpendReport
from reports.site import parse_report


def tasks(inputs: AnalysisInputs) -> Tasks:
    files, problems = read_decisions(inputs.project)
    named = {report_folder(file.record.kind, file.record.name): KINDS[file.record.kind] for file in files}
    kinds = {folder: kind for folder, kind in named.items() if folder in inputs.reports}
    spend = inputs.reports.get(KINDS["spend"].folder) if KINDS["feature"] in kinds.values() else None
    digests = [inputs.reports[folder].digest for folder in kinds]
    key = digest(inputs.fingerprint, files, problems, digests, spend and spend.digest)

    def run(_: Sequence[str]) -> dict[str, TaskResult]:
        reports = {
            folder: cast(DecidableReport, parse_report(kind, inputs.reports[folder].read()))
            for folder, kind in kinds.items()
        }
        retired = retired_features(SpendReport.model_validate_json(spend.read())) if spend else set()
        report = decision_report(files, problems, reports, retired)
        return {key: TaskResult({KINDS["decision"].folder: report}, flaws=problems)}

    return Tasks([key] if files or problems else [], run)

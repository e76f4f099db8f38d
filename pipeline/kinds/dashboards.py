"""A task for each saved dashboard, so that editing one leaves the others alone."""

from collections.abc import Sequence
from importlib import import_module

from pipeline.dashboards.saved import saved_dashboards
from pipeline.kinds import AnalysisInputs, TaskResult, Tasks
from pipeline.store.cache import digest
from reports import paths


def tasks(inputs: AnalysisInputs) -> Tasks:
    project, store = inputs.project, inputs.store
    saved = {
        digest(inputs.fingerprint, one.group, one.id, one.version): one for one in saved_dashboards(project, store)
    }

    def run(keys: Sequence[str]) -> dict[str, TaskResult]:
        # Queries take a while to load, and most runs have none to answer.
        module = import_module("pipeline.dashboards.report")
        reports = module.dashboard_reports(project, store, [saved[key] for key in keys])
        return {
            key: TaskResult({paths.dashboard_folder(report.group, report.id): report}, flaws=report.problems)
            for key, report in zip(keys, reports, strict=True)
        }

    return Tasks(list(saved), run)

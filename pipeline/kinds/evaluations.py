"""The tasks that make the reports under evaluations/."""

from pipeline.kinds import AnalysisInputs, Tasks


def tasks(inputs: AnalysisInputs) -> Tasks:
    return Tasks([], lambda keys: {})

"""An evaluation's report as flat tables."""

import pandas as pd

from reports.models.evaluation import EvaluationReport, PairedDifference, VariantScore

_NESTED = ("position", "metrics", "pass_rates")


def leaderboard(report: EvaluationReport) -> pd.DataFrame:
    columns = [name for name in VariantScore.model_fields if name not in _NESTED]
    answer = report.answer
    rows = [
        {"variant": name, "best": name in answer.best, "best_value": name == answer.best_value, **dict(each)}
        for name, each in report.leaderboard.items()
    ]
    return pd.DataFrame(rows, columns=["variant", "best", "best_value", *columns]).astype(_floats(VariantScore))


def pairs(report: EvaluationReport) -> pd.DataFrame:
    frame = pd.DataFrame(list(map(dict, report.pairs)), columns=list(PairedDifference.model_fields))
    return frame.astype(_floats(PairedDifference))


def task_scores(report: EvaluationReport) -> pd.DataFrame:
    """The task and its group are the index, so that no variant's name can clash with them."""
    index = pd.MultiIndex.from_arrays([report.tasks.names, report.tasks.groups], names=["task_id", "group"])
    return pd.DataFrame({name: report.tasks.scores[name] for name in report.leaderboard}, index=index, dtype=float)


def _floats(model: type[VariantScore | PairedDifference]) -> dict[str, type]:
    """A column of unknown figures is still a column of numbers."""
    return {name: float for name, field in model.model_fields.items() if field.annotation in (float | None, int | None)}

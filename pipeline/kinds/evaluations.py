"""The tasks that make the reports of evaluations: one for each, so that new trials redo only their own."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module

import polars as pl
from pydantic import RootModel

from pipeline.config.evaluations import Evaluation
from pipeline.costs.prices import PriceList, price_list
from pipeline.errors import did_you_mean
from pipeline.kinds import AnalysisInputs, TaskResult, Tasks
from pipeline.store.cache import digest
from reports import paths

_RowDigests = RootModel[dict[str, str]]  # by evaluation


def tasks(inputs: AnalysisInputs) -> Tasks:
    project = inputs.project
    trials = cache(lambda: inputs.store.read("trials").with_columns(pl.col(pl.Categorical).cast(pl.String)))
    rows = inputs.cached("evaluation-digests", _RowDigests, lambda: _row_digests(trials())).root
    prices = price_list(project)
    names = {_key(name, own, prices, project.evaluations.get(name)): name for name, own in rows.items()}
    notes = [
        f"The project file has an evaluation {name!r}, and no trial names it.{did_you_mean(name, rows)}"
        for name in project.evaluations
        if name not in rows
    ]

    def run(due: Sequence[str]) -> dict[str, TaskResult]:
        results = {names[key]: TaskResult() for key in due if key in names}

        def on_error(name: str, error: Exception) -> None:
            results[name].error_handler(paths.evaluation_folder)(name, error)

        if results:
            module = import_module("pipeline.evaluations.report")  # SciPy takes a while to load
            own = trials().filter(pl.col("evaluation").is_in(list(results)))
            for report in module.evaluation_reports(project, own, on_error):
                results[report.name].reports = {paths.evaluation_folder(report.name): report}
        return {key: results[names[key]] if key in names else TaskResult(notes=notes) for key in due}

    return Tasks([*names, digest(notes)], run)


def _key(name: str, rows: str, prices: PriceList, settings: Evaluation | None) -> str:
    """A margin that is written out is not capped as the same default is."""
    return digest(name, rows, prices, settings and settings.model_dump(exclude_unset=True))


def _row_digests(trials: pl.DataFrame) -> _RowDigests:
    sums = trials.select("evaluation", hash=trials.hash_rows()).group_by("evaluation").sum().sort("evaluation")
    return _RowDigests({name: digest(trials.columns, own) for name, own in sums.rows()})

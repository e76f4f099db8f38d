"""An evaluation's report from a file with a row per trial."""

import re

import polars as pl
from pydantic import ValidationError

from pipeline.compare.directions import Directions
from pipeline.compare.options import CompareOptions, CompareOutcome
from pipeline.compare.sheet import Sheet, header_named
from pipeline.compare.variants import baseline_of, variants_of
from pipeline.config.evaluations import Evaluation
from pipeline.config.project import Project
from pipeline.config.spelling import snake_case
from pipeline.errors import UserError
from pipeline.evaluations.ranking import COMPLETE_SHARE
from pipeline.evaluations.report import evaluation_reports
from pipeline.evaluations.scores import METRIC, MOST_VARIANTS
from pipeline.ingest.values.names import FALSE
from pipeline.store.dtypes import schema_of
from pipeline.tables import TABLES, TOKENS
from reports.formats import count, difference, listed, some
from reports.models.evaluation import EvaluationReport

# For each column of `trials`, the usual names of it in a file, the surest first.
_SCORES = (
    *("score", "resolved", "is_resolved", "solved", "passed", "pass", "correct", "is_correct", "success", "reward"),
    *("accuracy", "acc", "exact_match", "result", "outcome"),
)
_COSTS = ("cost_usd", "cost", "total_cost", "total_cost_usd", "usd", "cost_($)", "cost_(usd)")
_ATTEMPTS = ("attempt", "trial", "epoch", "repeat", "seed", "run", "sample")
_SUITES = ("evaluation", "benchmark", "dataset", "suite")
_ERRORS = ("error", "errored", "exception")
_MOST_ERRORS = 0.5  # of the baseline's trials
_FEWEST_SHARED = 0.5  # of a variant's tasks, since a change may add tasks that the baseline has not run
_LARGE_LOSS = 0.25  # of the scale
_SETTING = re.compile(r"set `(scale|cluster): [^`]+`")
_OPTIONS = {"scale": "add `--scale LOW,HIGH`", "cluster": "add `--no-cluster`"}


def compare_trials(name: str, sheet: Sheet, options: CompareOptions) -> CompareOutcome:
    variants, figures = variants_of(sheet, MOST_VARIANTS), list(sheet.figures)
    directions = Directions.of(figures, options.higher, options.lower)
    cost = header_named(options.cost, figures, "column of figures") if options.cost else _usual(_COSTS, figures)
    own = {ours: theirs for ours in ("latency_ms", *TOKENS) if (theirs := _usual((ours,), figures))}
    own |= {"cost_usd": cost} if cost else {}
    others = [header for header in figures if header not in own.values() and snake_case(header) not in _ATTEMPTS]
    score = _score_column(options, figures, others, directions)
    notes = [f"Variants are ranked by `{score}`, and {directions[score] or 'higher'} is taken to be better."]
    if cost:
        notes.append(f"`{cost}` is read as US dollars per trial.")
        if (sheet.figures[cost] < 0).any():
            raise UserError(f"`{cost}` has a negative cost. Fix or empty it, or name another column with --cost.")
    columns = {ours: sheet.figures[theirs] for ours, theirs in (own | {"score": score}).items()}
    columns |= {METRIC + header: sheet.figures[header] for header in others if header != score}
    columns |= _text_columns(sheet, options, score, notes)
    schema = schema_of(TABLES["trials"])
    rows = sheet.rows.select("time", "variant", task_id="unit", evaluation=pl.lit(name)).with_columns(**columns)
    trials = pl.concat(
        [pl.DataFrame(schema=schema), rows.cast({k: schema[k] for k in rows.columns if k in schema})], how="diagonal"
    )
    # Models have no usual order, so a name such as `a` makes a baseline only where one is needed.
    baseline = baseline_of(variants, options, notes) if options.baseline or options.fail_if_worse else None
    settings = _settings(options, baseline, directions[score] or "higher")
    (report,) = evaluation_reports(Project(evaluations={name: settings}), trials)
    report.notes = [*notes, *sheet.notes, *(_SETTING.sub(lambda found: _OPTIONS[found[1]], n) for n in report.notes)]
    report.as_of = report.as_of if sheet.is_dated else None
    if baseline and options.fail_if_worse and not report.answer.regressions:
        _refuse_unjudged(report, baseline)
    return CompareOutcome(report, report.answer.regressions)


def _refuse_unjudged(report: EvaluationReport, baseline: str) -> None:
    """A run that broke off, or is too small to confirm a large loss, must not pass for one that found no regression."""
    base, span = report.variants[baseline], report.scale[1] - report.scale[0]
    if base.errors > _MOST_ERRORS * base.trials:
        raise UserError(
            f"{count(base.errors)} of the baseline's {count(base.trials, 'trial')} errored, too many for "
            "--fail-if-worse. Run it again."
        )
    if base.value == report.scale[report.better == "lower"]:
        raise UserError("The baseline has the worst score on every task, so --fail-if-worse could never fail.")
    for name, pair in report.pairs_with(baseline).items():
        tasks = report.variants[name].tasks
        if pair.tasks < COMPLETE_SHARE * base.tasks or pair.tasks < _FEWEST_SHARED * tasks:
            ran = f"{name} ran {count(pair.tasks)} of the baseline's {count(base.tasks, 'task')}"
            if tasks > base.tasks:
                ran = f"The baseline ran {count(pair.tasks)} of {name}'s {count(tasks, 'task')}"
            raise UserError(f"{ran}, too few for --fail-if-worse. Run the others, or remove them from the file.")
        loss = (pair.seen_from(name)[0] or 0) * (-1 if report.better == "higher" else 1)
        if loss > _LARGE_LOSS * span:
            more = "Add groups, or --no-cluster" if report.clustered else "Add tasks"
            raise UserError(
                f"{name} is {difference(loss, report.unit).removeprefix('+')} behind the baseline, but there is too "
                f"little data for --fail-if-worse to confirm it. {more}."
            )


def _usual(names: tuple[str, ...], headers: list[str]) -> str | None:
    return next((header for name in names for header in headers if snake_case(header) == name), None)


def _score_column(options: CompareOptions, figures: list[str], others: list[str], directions: Directions) -> str:
    if options.primary:
        return header_named(options.primary, figures, "column of figures")
    if usual := _usual(_SCORES, others):
        return usual
    if len(others) != 1:
        raise UserError(f"Say which column is the score with --score. The columns of figures are {some(figures, 20)}.")
    if directions[others[0]] is None:
        raise UserError(f"Nothing says which way is better for {others[0]}. Name it with --higher or --lower.")
    return others[0]


def _text_columns(sheet: Sheet, options: CompareOptions, score: str, notes: list[str]) -> dict[str, pl.Series]:
    """Each trial's task, group and status, where the file has them. What is assumed is added to `notes`."""
    headers, columns = [header for header in sheet.cells.columns if header != score], {}
    if group := header_named(options.group, headers) if options.group else _usual(("group",), headers):
        columns["group"] = sheet.text(group)
        notes.append(f"Tasks are grouped by `{group}`.")
    if (suite := _usual(_SUITES, headers)) and suite != group and sheet.text(suite).n_unique() > 1:
        columns["task_id"] = sheet.text(suite).fill_null("") + "/" + sheet.rows["unit"]
        notes.append(f"The tasks of every `{suite}` are pooled.")
    status, error = _usual(("status",), headers), _usual(_ERRORS, headers)
    if status:
        columns["status"] = sheet.text(status).str.to_lowercase().str.replace_all(r"[\s-]+", "_")
    # A column called `error` may also be a measurement, such as a distance from the right answer.
    if error and (error not in sheet.figures or sheet.figures[error].drop_nulls().is_in([0.0, 1.0]).all()):
        has_error = ~sheet.text(error).str.to_lowercase().fill_null("no").is_in([*FALSE, "none", "null", "ok", "-"])
        columns["status"] = pl.select(
            pl.when(has_error).then(pl.lit("error")).otherwise(columns.get("status"))
        ).to_series()
    if "status" in columns:
        notes.append(f"Errors are read from {listed(f'`{name}`' for name in (status, error) if name)}.")
    return columns


def _settings(options: CompareOptions, baseline: str | None, better: str) -> Evaluation:
    given = {
        "baseline": baseline,
        "margin": options.margin,
        "scale": options.scale and options.scale.split(","),
        "better": better,
        "cluster": options.cluster,
    }
    try:
        return Evaluation.model_validate({key: value for key, value in given.items() if value is not None})
    except ValidationError as error:
        if error.errors()[0]["loc"][0] == "scale":
            raise UserError("--scale needs the lowest score and then the highest, as in 1,5.") from None
        raise UserError(f"--margin {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None

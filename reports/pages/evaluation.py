"""An evaluation's page."""

from functools import partial

from reports import formats, paths
from reports.charts.axis import Axis
from reports.charts.figure import NARROW, WIDE
from reports.charts.frontier import frontier_plot
from reports.data_table import ROWS_A_PAGE, DataColumn, DataTable
from reports.models.evaluation import EvaluationAnswer, EvaluationReport, PairedDifference, ScoreColumns, gap_unit
from reports.page import Page
from reports.spreadsheet import csv_file
from reports.summary import Summary, Tone

_STATES: dict[str, tuple[Tone, str]] = {
    "winner": ("good", "Best found"),
    "tied": ("waiting", "No single best"),
    "regression": ("bad", "Worse than baseline"),
    "one_variant": ("plain", "One variant"),
}
_GROUPS_A_PAGE = 12
_LEADERBOARD_CSV = (
    *("rank_low", "rank_high", "value", "low", "high", "value_without_errors", "ranked_value", "tasks", "trials"),
    *("errors", "cost_per_task", "cost_per_solved", "on_frontier", "latency_ms", "tokens"),
)


def summarise(report: EvaluationReport) -> Summary:
    answer = report.answer
    tone, status = _status(answer)
    return Summary(
        kind="evaluation",
        name=report.name,
        path=paths.page_of(paths.evaluation_folder(report.name)),
        answer=answer.headline,
        as_of=report.as_of,
        status=status,
        tone=tone,
        size=formats.count(len(report.tasks.names), "task"),
        ready_to_decide=answer.settled,
    )


def render(report: EvaluationReport, page: Page) -> dict[str, bytes]:
    board = report.leaderboard
    pairs: dict[str, dict[str, PairedDifference]] = {name: {} for name in board}
    for pair in report.pairs:
        pairs[pair.first][pair.second] = pairs[pair.second][pair.first] = pair
    unit = formats.alike((each.value for each in board.values()), report.unit)
    tasks = _score_table(report, "tasks", "Task", report.tasks, DataColumn("Group", report.tasks.groups))
    return page.render(
        "evaluation.html",
        report=report,
        state=_status(report.answer),
        board=board,
        pairs=pairs,
        slugs={name: paths.slug(name) for name in board},
        unit=unit,
        gaps=gap_unit(report.pairs, report.unit),
        axis=Axis(*report.scale, partial(formats.number, unit=report.unit)),
        plots=list(filter(None, (frontier_plot(report, width) for width in (WIDE, NARROW)))),
        leaderboard_csv=page.attach("leaderboard.csv", _leaderboard_csv(report)),
        ks=sorted({rate.k for each in board.values() for rate in each.pass_rates} - {1}),
        metrics=sorted({name for each in board.values() for name in each.metrics}),
        groups=_score_table(
            report, "groups", "Group", report.groups, DataColumn("Tasks", report.groups.tasks, formats.count)
        ),
        tasks=tasks,
        task_columns={name: place for place, name in enumerate(board, len(tasks.columns) - len(board))},
    )


def _status(answer: EvaluationAnswer) -> tuple[Tone, str]:
    if answer.state == "tied" and answer.settled:
        return "good", "Best value found" if answer.best_value else "Leader is good enough"
    return _STATES[answer.state]


def _score_table(report: EvaluationReport, plural: str, label: str, rows: ScoreColumns, about: DataColumn) -> DataTable:
    def printed(score: float) -> str:
        text = formats.number(score, report.unit)
        return formats.trimmed(text) if rows is report.tasks else text

    columns = [DataColumn(label, rows.names), *([about] if any(about.values) else [])]
    columns += [DataColumn(name, rows.scores[name], printed) for name in report.leaderboard]
    return DataTable(
        plural, f"Scores by {label.lower()}", plural, columns, ROWS_A_PAGE if rows is report.tasks else _GROUPS_A_PAGE
    )


def _leaderboard_csv(report: EvaluationReport) -> bytes:
    rows = [(name, *(getattr(each, field) for field in _LEADERBOARD_CSV)) for name, each in report.leaderboard.items()]
    return csv_file(("variant", *_LEADERBOARD_CSV), rows)

"""What `readout compare` prints."""

from pipeline.cli.terminal import print_table, say
from reports.formats import (
    alike,
    change,
    change_range,
    count,
    difference,
    difference_range,
    likely_range,
    listed,
    number,
    span,
)
from reports.labels import VERDICT_LABELS, advice_label
from reports.models.evaluation import EvaluationReport, gap_unit
from reports.models.feature import FeatureReport
from reports.models.results import Comparison
from reports.pages.feature_answer import answer_of


def print_report(report: FeatureReport | EvaluationReport) -> None:
    if isinstance(report, EvaluationReport):
        _print_evaluation(report)
    else:
        _print_ab_test(report)
    say("\n" + "\n".join(report.notes))


def _print_evaluation(report: EvaluationReport) -> None:
    board, answer = report.leaderboard, report.answer
    say(answer.headline, bold=True)
    say("\n".join(answer.reasons) + "\n")
    against = report.baseline or answer.leader
    pairs, rows = report.pairs_with(against), []
    unit = alike((each.value for each in board.values()), report.unit)
    gaps = gap_unit(report.pairs, report.unit)
    costs = alike((each.cost_per_task for each in board.values()), "usd")
    for name, each in board.items():
        compared = ["", "", "Baseline" if report.baseline else "Leader"]
        if pair := pairs.get(name):
            gap, low, high = pair.seen_from(name)
            verdict = "Undecided" if pair.better is None else "Better" if pair.better == name else "Worse"
            compared = [difference(gap, gaps), difference_range(low, high, gaps), verdict]
        rank = str(each.rank_low) if each.rank_low == each.rank_high else span(str(each.rank_low), str(each.rank_high))
        own = [number(each.value, unit), likely_range(each.low, each.high, unit), count(each.tasks), count(each.errors)]
        rows.append([rank, name, *own, number(each.cost_per_task, costs), *compared])
    head = [
        "Rank",
        "Variant",
        "Score",
        "Likely range",
        "Tasks",
        "Errors",
        "Cost per task",
        "Gap",
        "Likely gap",
        "Verdict",
    ]
    print_table(head, rows, right={2, 4, 5, 6, 7})
    for warning in report.warnings:
        say(f"\n{warning}", colour="yellow")


def _print_ab_test(report: FeatureReport) -> None:
    period = report.latest
    say(answer_of(report, period).headline, bold=True)
    say(listed(f"{count(users, 'user')} on {name}" for name, users in period.users.items()) + "\n")
    rows = []
    for key, metric in sorted(period.metrics.items(), key=lambda item: item[1].position):
        title = f"{key} (lower is better)" if metric.better == "lower" else key
        unit, baseline = alike((each.value for each in metric.variants.values()), metric.unit), str(period.baseline)
        rows.append([title, baseline, number(metric.variants[baseline].value, unit), "", "", "Baseline"])
        for name, found in metric.variants.items():
            if isinstance(found, Comparison):
                moved = [change(found.change), change_range(found.change_low, found.change_high)]
                if found.change is None:
                    ends = found.difference_low, found.difference_high
                    moved = [difference(found.difference, metric.unit), difference_range(*ends, metric.unit)]
                rows.append(["", name, number(found.value, unit), *moved, VERDICT_LABELS[found.verdict]])
    print_table(["Metric", "Variant", "Value", "Change", "Likely range", "Verdict"], rows, right={2, 3})
    for check in period.checks.values():
        if check.status in ("warn", "fail"):
            say(f"\n{check.title}: {check.finding}", colour="yellow")
    for name, advice in period.recommendations.items():
        say(f"\n{name}: {advice_label(advice)}. {' '.join(advice.reasons)}")

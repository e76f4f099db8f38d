"""What a report recommends, as it bears on one choice."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from reports.models.decision import DecisionKind, DecisionRecord
from reports.models.evaluation import EvaluationReport
from reports.models.experiment import CardAction, ExperimentReport
from reports.models.feature import FeatureReport
from reports.models.results import Action

DecidableReport = FeatureReport | ExperimentReport | EvaluationReport

_FAVOURED_FIRST: tuple[Action, ...] = ("ready_to_ship", "trade_off", "keep_running", "inconclusive", "roll_back")


@dataclass(frozen=True)
class Advice:
    action: Action | CardAction | None = None  # None if nothing is recommended
    variant: str | None = None  # the one that the action is about
    is_against: bool = False  # whether the choice goes against it


def kind_of(report: DecidableReport) -> DecisionKind:
    if isinstance(report, FeatureReport):
        return "feature"
    return "experiment" if isinstance(report, ExperimentReport) else "evaluation"


def variants_of(report: DecidableReport) -> list[str]:
    """Those that there is a choice between."""
    if isinstance(report, FeatureReport):
        return list(report.tests[-1].routed) if report.tests else []
    return list(report.leaderboard if isinstance(report, EvaluationReport) else report.variants)


def baseline_of(report: DecidableReport) -> str | None:
    if isinstance(report, FeatureReport):
        return report.tests[-1].baseline
    return report.baseline if isinstance(report, EvaluationReport) else None


def is_about(record: DecisionRecord, start: datetime | None, variants: Iterable[str]) -> bool:
    """Whether a decision is on the test with this start and these variants. One more variant makes another test.

    A test's start may move, as when older logs are added, but a later test starts after the decision's data ends.
    """
    figures = record.figures
    began_later = start and figures.as_of and start != figures.start and start >= figures.as_of
    return not began_later and set(variants) <= figures.counts.keys()


def is_about_latest_test(record: DecisionRecord, report: DecidableReport) -> bool:
    if (record.kind, record.name) != (kind_of(report), report.name) or not (variants := variants_of(report)):
        return False
    return is_about(record, report.tests[-1].start if isinstance(report, FeatureReport) else None, variants)


def advice_on(report: DecidableReport, ship: str | None) -> Advice:
    """`ship` is None for keeping things as they are."""
    if isinstance(report, FeatureReport):
        return _of_feature(report, ship)
    return _of_experiment(report, ship) if isinstance(report, ExperimentReport) else _of_evaluation(report, ship)


def _of_feature(report: FeatureReport, ship: str | None) -> Advice:
    actions = {name: each.action for name, each in report.tests[-1].recommendations.items()}
    if not actions:
        return Advice()
    if ship in actions:
        return Advice(actions[ship], ship, is_against=actions[ship] not in ("ready_to_ship", "trade_off"))
    best = min(actions, key=lambda name: _FAVOURED_FIRST.index(actions[name]))
    return Advice(actions[best], best, is_against=actions[best] in ("ready_to_ship", "keep_running"))


def _of_experiment(report: ExperimentReport, ship: str | None) -> Advice:
    answer = report.answer
    if answer.action == "adopt":
        return Advice("adopt", answer.better_buy, is_against=ship != answer.better_buy)
    return Advice(answer.action, is_against=ship in answer.lost or answer.action not in ("use_either", "trade_off"))


def _of_evaluation(report: EvaluationReport, ship: str | None) -> Advice:
    answer = report.answer
    best = answer.best_value or answer.leader
    if ship in answer.regressions:
        return Advice("roll_back", ship, is_against=True)
    if not answer.settled:
        return Advice("keep_running", is_against=True)
    return Advice("adopt", best, is_against=(ship or report.baseline) != best)

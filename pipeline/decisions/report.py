"""The Decisions report, from the recorded decisions and today's reports."""

from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import combinations

from pipeline.decisions.advice import DecidableReport, advice_on, is_about, is_about_latest_test
from pipeline.decisions.files import DecisionFile
from pipeline.decisions.rollout import calls_of, mark_rollouts
from pipeline.decisions.savings import count_savings
from pipeline.decisions.since import since_decision
from reports import paths
from reports.kinds import KINDS
from reports.models.decision import Decision, DecisionReport
from reports.models.feature import FeatureReport
from reports.site import summarise


def report_folder(kind: str, name: str) -> str:
    return f"{KINDS[kind].folder}/{paths.slug(name)}"


def decision_report(
    files: Sequence[DecisionFile],
    problems: list[str],
    reports: Mapping[str, DecidableReport],
    retired: Set[str] = frozenset(),
) -> DecisionReport:
    """`files` come newest first, and `reports` by their folder. `retired` features get no requests any more."""
    by_folder: dict[str, list[Decision]] = {}
    decisions = []
    for file in files:
        folder = report_folder(file.record.kind, file.record.name)
        page = paths.page_of(folder) if folder in reports else None
        decisions.append(Decision(**dict(file.record), file=file.name, page=page, edited=file.edited))
        by_folder.setdefault(folder, []).append(decisions[-1])
    for folder, own in by_folder.items():
        for later, earlier in combinations(own, 2):
            if is_about(earlier, later.figures.start, later.figures.counts):
                earlier.rollout = "replaced"
        if report := reports.get(folder):
            _follow([each for each in own if each.rollout != "replaced"], report, retired)
    features = {each.name: each for each in reports.values() if isinstance(each, FeatureReport)}
    pending = count_savings(decisions, features)
    return DecisionReport(
        as_of=max((each.as_of for each in reports.values() if each.as_of), default=None),
        monthly_saving_usd=_total(each.counted_saving_usd for each in decisions),
        pending_saving_usd=_total(pending),
        decisions=decisions,
        problems=problems,
    )


def _follow(decisions: list[Decision], report: DecidableReport, retired: Set[str]) -> None:
    if isinstance(report, FeatureReport):
        mark_rollouts(decisions, report)
    for decision in decisions:
        if decision.kind == "feature" and calls_of(decision) <= retired:
            decision.rollout = "ended"
        decision.since = since_decision(decision, report)
    if is_about_latest_test(latest := decisions[0], report):
        advice = advice_on(report, latest.ship)
        has_changed = (advice.action, advice.variant) != (latest.recommended, latest.recommended_for)
        has_turned = advice.is_against and has_changed and advice.action in ("ready_to_ship", "roll_back", "adopt")
        has_new_harm = latest.ship and (latest.recommended, advice.action) == ("ready_to_ship", "trade_off")
        if has_turned or has_new_harm:
            latest.answer_now = summarise(report).answer
        latest.is_current = latest.answer_now is None


def _total(amounts: Iterable[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known else None

"""The Decisions page."""

from reports import decision_wording, formats
from reports.decision_wording import choice_of, saving_of
from reports.kinds import KINDS
from reports.models.decision import DecisionReport, Rollout
from reports.page import Page
from reports.summary import Summary, Tone

_TONES: dict[Rollout, Tone] = {"live": "good", "pending": "waiting", "ended": "plain", "replaced": "plain"}


def summarise(report: DecisionReport) -> Summary:
    to_review = sum(each.answer_now is not None or each.edited for each in report.decisions) + len(report.problems)
    answer = [_headline(report)]
    if report.decisions:
        latest = report.decisions[0]
        answer.append(f"The latest, on {latest.name}: {choice_of(latest.ship, latest.figures.baseline)}.")
    return Summary(
        kind="decision",
        name=report.name,
        path=KINDS["decision"].page,
        answer=" ".join(answer),
        as_of=report.as_of,
        status=f"{to_review:,} to review" if to_review else "",
        tone="warn" if to_review else "plain",
        size=formats.count(len(report.decisions), "decision"),
        decided=sorted({each.page for each in report.decisions if each.page and each.is_current}),
    )


def render(report: DecisionReport, page: Page) -> dict[str, bytes]:
    return page.render("decision.html", report=report, headline=_headline(report), words=decision_wording, tones=_TONES)


def _headline(report: DecisionReport) -> str:
    if report.monthly_saving_usd is not None:
        return f"Shipped decisions {saving_of(report.monthly_saving_usd, '')}."
    if report.pending_saving_usd is not None:
        return f"Once rolled out, decisions will {saving_of(report.pending_saving_usd, '')}."
    return f"{formats.count(len(report.decisions), 'decision')} on record."

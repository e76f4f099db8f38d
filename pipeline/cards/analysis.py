"""The written analysis of a card experiment, from the figures of its report."""

from heapq import nlargest

from pipeline.cards.figures import ExperimentFigures
from pipeline.cards.warnings import uneven_left_out
from pipeline.cards.wording import side_by_side
from reports.formats import count, listed, number
from reports.models.experiment import LEFT_OUT_LABELS, SETTLED, AnalysisSection, Card, ExperimentReport

_COSTLIEST = 5


def written_analysis(report: ExperimentReport, figures: ExperimentFigures) -> list[AnalysisSection]:
    answer = report.answer
    sections = [
        AnalysisSection(
            title="Recommendation", paragraphs=[answer.recommendation], points=answer.reasons + report.cautions
        ),
        *(pair_analysis(figures, answer.deciding_pair) if answer.deciding_pair else []),
        _left_out(report),
        _costliest(report),
    ]
    return [section for section in sections if section.paragraphs or section.points]


def pair_analysis(figures: ExperimentFigures, names: list[str]) -> list[AnalysisSection]:
    return [section for section in (_settled(figures, names), _open(figures, names)) if section.paragraphs]


def _settled(figures: ExperimentFigures, names: list[str]) -> AnalysisSection:
    points = []
    for key, found in figures.contrasts(names).items():
        metric = figures.metrics[key]
        name = f"Fix rounds, {metric.label.lower()}" if metric.part_of else metric.label
        if found.clarity == "differs":
            points.append(f"{name}: {found.better} does better, with {side_by_side(metric, names)}.")
        elif found.clarity == "about_the_same":
            points.append(f"{name}: about the same, with {side_by_side(metric, names)}.")
    opening = f"Between {listed(names)}" + (":" if points else ", nothing is settled yet.")
    return AnalysisSection(title="What is settled", paragraphs=[opening], points=points, follows_pair=True)


def _open(figures: ExperimentFigures, names: list[str]) -> AnalysisSection:
    points = []
    for key, found in figures.contrasts(names).items():
        metric = figures.metrics[key]
        if metric.part_of is None and found.clarity not in SETTLED:
            values = "" if found.difference is None else f" {side_by_side(metric, names)}."
            points.append(f"{metric.label}:{values} {found.note}")
    paragraphs = ["Any number of cards here assumes that today’s figures hold."] if points else []
    return AnalysisSection(title="What is still open", paragraphs=paragraphs, points=points, follows_pair=True)


def _left_out(report: ExperimentReport) -> AnalysisSection:
    if not report.left_out.cards:
        return AnalysisSection(title="Cards left out", paragraphs=["No card is left out."] if report.cards else [])
    shares = [
        f"{variant.left_out:,} of {variant.cards + variant.left_out:,} for {name}"
        for name, variant in report.variants.items()
        if variant.cards + variant.left_out
    ]
    paragraphs = [f"The figures leave out {report.left_out.cards:,} of {count(len(report.cards), 'card')}."]
    if uneven := uneven_left_out(report.variants):
        paragraphs.append(f"They fall unevenly, most heavily on {uneven[0]}: {listed(shares)}.")
    elif len(shares) > 1:
        paragraphs.append(f"No variant loses a clearly larger share than another: {listed(shares)}.")
    counts = {label: getattr(report.left_out, reason) for reason, label in LEFT_OUT_LABELS.items()}
    points = [f"{label}: {count(cards, 'card')}" for label, cards in counts.items() if cards]
    return AnalysisSection(title="Cards left out", paragraphs=paragraphs, points=points)


def _costliest(report: ExperimentReport) -> AnalysisSection:
    """Left-out cards are among them, since they were paid for like any other."""
    paid = [card for card in report.cards if card.cost_usd]
    cards = nlargest(_COSTLIEST, paid, key=lambda card: card.cost_usd or 0)
    section = AnalysisSection(
        title="The costliest cards", points=list(map(_card_in_words, cards)), card_ids=[card.card_id for card in cards]
    )
    if len(paid) > _COSTLIEST:
        share = sum(card.cost_usd or 0 for card in cards) / sum(card.cost_usd or 0 for card in paid)
        section.paragraphs = [f"These {len(cards)} cards account for {number(share, 'share')} of the known spend."]
    if unknown := sum(card.cost_usd is None and card.runs > 0 for card in report.cards):
        section.paragraphs.append(f"The cost of {count(unknown, 'card')} is unknown, and may be higher.")
    return section


def _card_in_words(card: Card) -> str:
    title, variant = f" ({card.title})" if card.title else "", f" on {card.variant}" if card.variant else ""
    reasons = listed(LEFT_OUT_LABELS[reason].lower() for reason in card.left_out)
    return (
        f"{card.card_id}{title}: {number(card.cost_usd, 'usd')}{variant}, {count(card.runs, 'run')}, "
        f"{'merged' if card.merged else 'not merged'}.{f' Left out of the figures: {reasons}.' if reasons else ''}"
    )

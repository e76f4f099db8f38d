"""Changes to a card experiment."""

from datetime import tzinfo
from typing import Any

from pipeline.publish.diff.spot import Spot, as_dict, as_list, as_text, dig
from reports.models.experiment import CLARITY_LABELS

_ANSWER_LABELS = {
    "needs_a_look": "Needs a look",
    "no_difference": "No difference",
    "collecting": "Too early to say",
}
_CLEAR_LABELS = {"yes": "Clear", "no": "Not clear"}


def compare_experiment(report: Spot, zone: tzinfo) -> None:
    report["compared"].named("compared variants").wording("definition")
    report["variants"].membership("variant")
    report["metrics"].membership("metric")
    report["left_out"]["cards"].named("cards left out").figure(minor=True)
    for name, variant in report["variants"].entries():
        variant = variant.named(name)
        variant["model"].named("model").wording("definition")
        variant["weight"].named("weight").wording("definition")
        variant["cost_usd"].named("total cost").figure("usd", minor=True)
        for count in ("cards", "finished", "runs"):
            variant[count].named(count).figure(minor=True)
    labels = {key: _label(report["metrics"], key) for key, _ in report["metrics"].entries()}
    for key, metric in report["metrics"].entries():
        is_breakdown = bool(as_text(metric["part_of"].new))
        for name, estimate in metric["variants"].entries():
            estimate["value"].named(labels[key]).named(name).figure(metric.unit, minor=is_breakdown)
    for names, pair in report.through(_pairs).entries():
        _compare_pair(pair.named(names), labels)


def _label(metrics: Spot, key: str) -> str:
    whole = as_text(metrics[key]["part_of"].new)
    return ": ".join(metrics[part].label(part) for part in (whole, key) if part)


def _pairs(report: Any) -> dict[str, Any]:
    """By their variants, so that a newcomer to the compared pair does not look like an answer that flipped."""
    pairs = [{"variants": dig(report, "compared"), "answer": dig(report, "answer")}, *as_list(dig(report, "pairs"))]
    by_names = {" and ".join(map(as_text, as_list(dig(pair, "variants")))): pair for pair in pairs}
    compared = next(iter(by_names))
    by_names[compared] = as_dict(by_names[compared]) | {"table": dig(report, "metrics")}
    return by_names


def _compare_pair(pair: Spot, labels: dict[str, str]) -> None:
    answer = pair["answer"]
    if answer["state"].in_both:
        answer.through(_conclusion).wording("answer")
    answer["cheaper"].named("cheaper per merged card").wording("answer", blank="neither")
    if answer["cheaper"].old == answer["cheaper"].new:
        answer["saving"].named("saving").figure("share")
    for key, label in labels.items():
        clarity = pair["metrics"][key]["clarity"].named(label)
        if clarity.in_both:
            clarity.state("clarity", CLARITY_LABELS)
        else:
            pair["table"][key]["clear"].named(label).state("clarity", _CLEAR_LABELS)


def _conclusion(answer: Any) -> str:
    """Not the headline, which quotes figures and so changes with every card."""
    state, better_buy = as_text(dig(answer, "state")), as_text(dig(answer, "better_buy"))
    return f"{better_buy} is the better buy" if better_buy else _ANSWER_LABELS.get(state, state)

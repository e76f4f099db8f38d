"""Changes to a card experiment."""

from datetime import tzinfo
from typing import Any

from pipeline.publish.diff.field_diff import FieldDiff, as_dict, as_list, as_text, dig
from reports.formats import listed
from reports.labels import CLARITY_LABELS
from reports.models.experiment import CARD_ACTION_LABELS, in_points

_ANSWER_LABELS = {
    "needs_a_look": "Needs a look",
    "no_difference": "No difference",
    "collecting": "Too early to say",
}
_CLEAR_LABELS = {"yes": "Clear", "no": "Not clear"}


def compare_experiment(report: FieldDiff, zone: tzinfo) -> None:
    has_actions = report["answer"]["action"].in_both
    if has_actions:
        report["answer"].through(_recommendation).named("recommendation").wording("answer")
    report["merge_margin"].through(lambda share: share and in_points(share)).named("merge margin").wording("definition")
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
    pairs = list(report.through(_pairs).entries())
    for names, pair in pairs:
        # With two variants, the pair's conclusion would only repeat the recommendation.
        if pair["answer"]["state"].in_both and not (len(pairs) == 1 and has_actions):
            pair.named(names)["answer"].through(_conclusion).wording("answer")
        _compare_pair(pair.named(names), labels)


def _label(metrics: FieldDiff, key: str) -> str:
    whole = as_text(metrics[key]["part_of"].new)
    return ": ".join(metrics[part].label(part) for part in (whole, key) if part)


def _pairs(report: Any) -> dict[str, Any]:
    """Keys the pairs by their variants, so that a new variant does not look like an answer that flipped."""
    pairs = [{"variants": dig(report, "compared"), "answer": dig(report, "answer")}, *as_list(dig(report, "pairs"))]
    by_names = {" and ".join(map(as_text, as_list(dig(pair, "variants")))): pair for pair in pairs}
    compared = next(iter(by_names))
    by_names[compared] = as_dict(by_names[compared]) | {"table": dig(report, "metrics")}
    return by_names


def _compare_pair(pair: FieldDiff, labels: dict[str, str]) -> None:
    answer = pair["answer"]
    answer["cheaper"].named("cheaper per merged card").wording("answer", blank="neither")
    if answer["cheaper"].old == answer["cheaper"].new:
        answer["saving"].named("saving").figure("share")
    for key, label in labels.items():
        clarity = pair["metrics"][key]["clarity"].named(label)
        if clarity.in_both:
            clarity.state("clarity", CLARITY_LABELS)
        else:
            pair["table"][key]["clear"].named(label).state("clarity", _CLEAR_LABELS)


def _recommendation(answer: Any) -> str:
    """Says the answer about all variants without its figures."""
    labels: dict[Any, str] = CARD_ACTION_LABELS
    better_buy, lost = as_text(dig(answer, "better_buy")), listed(map(as_text, as_list(dig(answer, "lost"))))
    if better_buy:
        return f"Give new cards to {better_buy}"
    action = as_text(dig(answer, "action"))
    return labels.get(action, action) + (f" ({lost} lost)" if lost else "")


def _conclusion(answer: Any) -> str:
    """The headline will not do for this, since it quotes figures and so changes with every card."""
    state, better_buy = as_text(dig(answer, "state")), as_text(dig(answer, "better_buy"))
    return f"{better_buy} is the better buy" if better_buy else _ANSWER_LABELS.get(state, state)

"""Changes to the Decisions report."""

from datetime import tzinfo
from typing import Any

from pipeline.publish.diff.field_diff import FieldDiff, as_dict, as_list, as_text, dig
from reports.decision_wording import ROLLOUT_LABELS, choice_of


def compare_decision(report: FieldDiff, zone: tzinfo) -> None:
    report["monthly_saving_usd"].named("saving per month").figure("usd")
    decisions = report["decisions"].through(_by_file)
    for file in sorted(as_dict(decisions.old).keys() | as_dict(decisions.new).keys()):
        each = decisions[file]
        shown = as_dict(each.new) or as_dict(each.old)
        each = each.named(as_text(shown.get("name")))
        choice = choice_of(shown.get("ship"), as_dict(shown.get("figures")).get("baseline"))
        if not as_dict(each.old):
            against = ", against the recommendation" * bool(shown.get("against_recommendation"))
            each.note("decision", f"{choice}, decided by {as_text(shown.get('by'))}{against}", new="recorded")
        elif not as_dict(each.new):
            each.note("decision", f"the decision “{choice}” is gone", 1, new="removed", alarming=True)
        else:
            _compare_one(each, choice)


def _compare_one(decision: FieldDiff, choice: str) -> None:
    if decision["edited"].new and not decision["edited"].old:
        decision.note("decision", f"the file of “{choice}” was edited by hand", 1, new="changed", alarming=True)
    if decision["answer_now"].new and not decision["answer_now"].old:
        text = f"the answer has turned against “{choice}”. {as_text(decision['answer_now'].new)}"
        decision.note("decision", text, 2, new="changed", alarming=True)
    decision["rollout"].named(choice).state("part", ROLLOUT_LABELS)
    decision["why"].named("reason").wording("detail")


def _by_file(decisions: Any) -> dict[str, Any]:
    return {as_text(dig(each, "file")): each for each in as_list(decisions)}

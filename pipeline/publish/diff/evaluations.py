"""Changes to an evaluation."""

from datetime import tzinfo
from typing import Any

from pipeline.publish.diff.field_diff import FieldDiff, as_list, as_text
from reports.formats import listed


def compare_evaluation(report: FieldDiff, zone: tzinfo) -> None:
    for setting in ("score", "better", "margin", "baseline"):
        report[setting].named(setting).wording("definition")
    answer = report["answer"]
    answer["best"].through(_in_name_order).named("best").wording("answer")
    answer["best_value"].named("best value").wording("answer")
    old, new = (_in_name_order(side) for side in (answer["regressions"].old, answer["regressions"].new))
    if worse := [name for name in new if name not in old]:
        answer.named(listed(worse)).note("verdict", "confirmed worse than the baseline", 3, alarming=True)
    if mended := [name for name in old if name not in new]:
        answer.named(listed(mended)).note("verdict", "no longer confirmed worse than the baseline")
    report["variants"].membership("variant")
    for name, variant in report["variants"].entries():
        variant = variant.named(name)
        variant["value"].named("score").figure(report.unit)
        variant["cost_per_task"].named("cost per task").figure("usd")
        variant["model"].named("model").wording("definition")
        for count in ("tasks", "errors"):
            variant[count].named(count).figure(minor=True)


def _in_name_order(names: Any) -> list[str]:
    """Two of the best that swap places are no change."""
    return sorted(map(as_text, as_list(names)))

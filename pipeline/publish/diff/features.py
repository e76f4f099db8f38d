"""Changes to a traffic experiment. A verdict belongs to a test and a pair of variants, whichever is the baseline."""

from datetime import datetime, tzinfo
from typing import Any

from pipeline.publish.diff.field_diff import MISSING, FieldDiff, as_dict, as_list, as_text, dig, in_words
from reports import formats
from reports.labels import ACTION_LABELS, CHECK_LABELS, SAFETY_LABELS, VERDICT_LABELS
from reports.models.base import Unit

_MIRRORED = {"improvement": "decline", "decline": "improvement", "higher": "lower", "lower": "higher"}
_SETTINGS = {"unit": "unit of assignment", "primary": "primary metric", "smallest_change": "smallest change"}
_CALL_FIGURES: dict[str, tuple[str, Unit]] = {
    "requests": ("requests", "number"),
    "error_rate": ("error rate", "share"),
    "cost_per_request": ("cost per request", "usd"),
    "latency_ms": ("mean latency", "ms"),
}
_RUN_FIGURES: dict[str, tuple[str, Unit]] = {
    "count": ("runs", "number"),
    "error_share": ("runs with an error", "share"),
    "cost_per_run": ("cost per run", "usd"),
    "duration_ms": ("run duration", "ms"),
}


def compare_feature(report: FieldDiff, zone: tzinfo) -> None:
    for setting, label in _SETTINGS.items():
        report[setting].named(label).wording("definition")
    metrics = report.through(_defined_metrics)
    metrics.membership(
        "metric", lambda key: as_text(dig(as_dict(metrics.old) | as_dict(metrics.new), key, "label")) or key
    )
    for key, metric in metrics.entries():
        metric = metric.named(metric.label(key))
        metric["definition"].wording("definition")
        metric["better"].named("better").wording("definition")
        metric["margin"].named("guardrail margin").wording("definition")

    # With no routing there is one period, whose start moves when an earlier request arrives late.
    unrouted = dig(report.old, "observational") is True and dig(report.new, "observational") is True

    def by_start(entries: Any) -> dict[str, Any]:
        return {"" if unrouted else as_text(dig(each, "start")): each for each in as_list(entries)}

    def newest_first(entries: FieldDiff, noun: str) -> list[FieldDiff]:
        changed = [(start, each) for start, each in entries.entries() if each.old != each.new]
        return [each if unrouted else each.named(f"{noun} {_since(start, zone)}") for start, each in changed[::-1]]

    periods = report["periods"].through(by_start)
    periods.membership("period", lambda start: _since(start, zone))
    # A report from before there were tests has only its periods' verdicts to compare.
    has_tests = all(side is MISSING or "tests" in as_dict(side) for side in (report.old, report.new))
    for results in (
        newest_first(report["tests"].through(by_start), "test") if has_tests else newest_first(periods, "period")
    ):
        _compare_results(results)
    monitored_only = {key: metric for key, metric in metrics.entries() if metric.label("", "not_judged_because")}
    for period in newest_first(periods, "period"):
        _compare_monitoring(period["monitoring"].named("monitoring"), monitored_only)


def _defined_metrics(report: Any) -> dict[str, Any]:
    """The success metrics by name, whether Results judges them or Monitoring alone shows them."""
    bases = [basis for basis in as_list(dig(report, "bases")) if dig(basis, "kind") == "metric"]
    metrics = {as_text(dig(basis, "key")).removeprefix("metric:"): basis for basis in bases}
    for period in as_list(dig(report, "periods")):
        metrics |= as_dict(dig(period, "metrics"))
    return metrics


def _compare_results(test: FieldDiff) -> None:
    test["baseline"].named("baseline").wording("definition")
    test["users"].membership("variant")
    for variant, users in test["users"].entries():
        users.named(variant).named("users").figure(minor=True)
    test["mixed_users"].named("users who saw several variants").figure(minor=True)
    for key, check in test["checks"].entries():
        check["status"].named(check.label(in_words(key), "title")).state("check", CHECK_LABELS, announce=True)
    test["final"].named("final look").wording("answer")

    old_baseline, baseline = (as_text(dig(side, "baseline")) for side in (test.old, test.new))
    same_question = test.old is MISSING or old_baseline == baseline
    for group in ("metrics", "built_in"):
        for key, metric in test[group].entries():
            _compare_metric(metric.named(metric.label(key)), old_baseline, baseline, announce=same_question)
    # A recommendation is relative to the baseline, so under another baseline it answers another question.
    if same_question:
        for variant, advice in test["recommendations"].entries():
            advice["action"].named(variant).state("recommendation", ACTION_LABELS, announce=True)


def _compare_metric(metric: FieldDiff, old_baseline: str, new_baseline: str, *, announce: bool) -> None:
    metric["cap"].named("cap").figure(metric.unit, minor=True, null="none")
    for variant, figures in metric["variants"].entries():
        figures["value"].named(variant).figure(metric.unit)
    compared: set[str] = set()
    for baseline in dict.fromkeys([new_baseline, old_baseline, *as_dict(dig(metric.new, "other_baselines"))]):
        sides = _against(metric.old, old_baseline, baseline), _against(metric.new, new_baseline, baseline)
        compared.add(baseline)
        for variant, pair in metric.at(*sides).entries():
            if variant in compared:  # the same pair, the other way round
                continue
            pair = pair.named(f"{variant} against {baseline}")
            is_default = baseline == new_baseline
            pair.through(_verdict).state("verdict", VERDICT_LABELS, announce=announce and is_default)
            if is_default:
                pair["guardrail"].state("guardrail", SAFETY_LABELS, announce=announce)
                pair["change"].named("change").figure("share", signed=True)


def _verdict(comparison: Any) -> Any:
    """The one that the recommendation goes by, so that an outcome that only came sooner is not announced as a win."""
    return dig(as_dict(dig(comparison, "matured")) or comparison, "verdict")


def _against(metric: Any, default: str, baseline: str) -> dict[str, Any]:
    """Each variant's comparison with this baseline."""
    if baseline == default:
        return as_dict(dig(metric, "variants"))
    verdict = as_text(dig(metric, "variants", baseline, "verdict"))
    return {default: {"verdict": _MIRRORED.get(verdict, verdict)}} | as_dict(dig(metric, "other_baselines", baseline))


def _compare_monitoring(monitoring: FieldDiff, monitored_only: dict[str, FieldDiff]) -> None:
    for variant, figures in monitoring.entries():
        figures = figures.named(variant)
        for key, metric in monitored_only.items():
            figures["bases"][as_text(dig(metric.new, "key"))].named(metric.label(key)).figure(metric.unit)
        for group, names in ((figures, _CALL_FIGURES), (figures["runs"], _RUN_FIGURES)):
            for key, (label, unit) in names.items():
                group[key].named(label).figure(unit, minor=True)


def _since(start: str, zone: tzinfo) -> str:
    try:
        return f"from {formats.minute(datetime.fromisoformat(start), zone)}"
    except ValueError:
        return f"from {start}"

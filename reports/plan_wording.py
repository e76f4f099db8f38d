"""How a plan is put, on a feature's page and in the terminal alike."""

from reports import formats
from reports.models.power import AbTestPlan, DetectableChange, SampleSize
from reports.models.spend import printed_day

SIZE_HEAD = ("Kind of test", "Days", "{}s", "Model spend")
DETECTABLE_HEAD = ("After", "{}s", "With a planned end", "Open-ended")
KINDS_OF_TEST = (
    "With a planned end, the verdict on the last day is final. An open-ended test can be stopped or continued on any "
    "day, and needs more traffic for that."
)
_BEYOND_LOGS = "*"


def headline(plan: AbTestPlan) -> str:
    goal = f"a {formats.percent(abs(plan.change))} {'rise' if plan.change > 0 else 'fall'} in “{plan.label}”"
    if plan.planned_end.days is None:
        return f"At today’s traffic, a test would take over a year to detect {goal}."
    return f"A test needs {formats.count(plan.planned_end.days, 'day')} to detect {goal}."


def assumptions(plan: AbTestPlan) -> str:
    unit = formats.alike([plan.value, plan.value * (1 + plan.change)], plan.metric_unit)
    before, after = (formats.number(plan.value * factor, unit) for factor in (1, 1 + plan.change))
    baseline, *others = map(formats.percent, plan.shares)
    new = f"{formats.listed(others)} on the new {'ones' if others[1:] else 'one'}"
    return (
        f"That is from {before} to {after}. The test then has four chances in five of confirming it, with {baseline} "
        f"of {plan.unit}s on today’s variant and {new}."
    )


def size_table(plan: AbTestPlan) -> tuple[list[str], list[list[str]]]:
    def row(name: str, size: SampleSize) -> list[str]:
        days = f"{size.days:,}{_BEYOND_LOGS * size.extrapolated}" if size.days else "over a year"
        return [name, days, formats.rough(size.users), formats.rough(size.cost_usd, "usd")]

    return _head(SIZE_HEAD, plan), [row("With a planned end", plan.planned_end), row("Open-ended", plan.open_ended)]


def detectable_table(plan: AbTestPlan) -> tuple[list[str], list[list[str]]]:
    def row(each: DetectableChange) -> list[str]:
        changes = [
            f"{100 * size:.{int(size < 0.1) + int(size < 0.01)}f}%" if size else "none"
            for size in (each.planned_end, each.open_ended)
        ]
        return [
            formats.count(each.weeks, "week") + _BEYOND_LOGS * each.extrapolated,
            formats.rough(each.users),
            *changes,
        ]

    return _head(DETECTABLE_HEAD, plan), list(map(row, plan.detectable))


def on_cost(plan: AbTestPlan) -> str:
    size = plan.planned_end
    if size.days is None:
        return ""
    if size.cost_usd is None:
        return "What the test would cost is not known, since the cost of recent requests is not."
    extra = formats.rough(size.cost_usd * (1 - plan.shares[0]) / 10, "usd")
    return (
        "Model spend is what these calls cost anyway in that time. With a planned end, the test adds "
        f"{extra} for every 10% that a new variant costs more than today’s."
    )


def on_method(plan: AbTestPlan) -> str:
    sentences = [f"From the logs of {printed_day(plan.first_day)} to {printed_day(plan.last_day)}."]
    if plan.variance_removed >= 0.02:
        sentences.append(f"What {plan.unit}s did earlier removes {plan.variance_removed:.0%} of the variance.")
    sizes = [each for each in (plan.planned_end, plan.open_ended) if each.days]
    if any(each.extrapolated for each in sizes) or any(each.extrapolated for each in plan.detectable):
        sentences.append(f"A length with {_BEYOND_LOGS} goes beyond those logs, and is less certain.")
    return " ".join(sentences)


def _head(names: tuple[str, ...], plan: AbTestPlan) -> list[str]:
    return [name.format(plan.unit.capitalize()) for name in names]

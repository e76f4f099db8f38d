"""What an undecided metric has ruled out, and how long a verdict will take."""

from pipeline.traffic.inference.comparisons import Comparisons
from pipeline.traffic.inference.specs import MetricSpec
from reports import formats
from reports.models.results import Comparison

_TOO_LONG = 365  # days


def outlook_of(comparisons: Comparisons, spec: MetricSpec, found: Comparison) -> str:
    worse, better = ("worse", "better") if spec.better else ("lower", "higher")
    most_worse, most_better = extent(spec, found, -1), extent(spec, found, 1)
    ruled_out = f"At most {most_worse} {worse}" + ("." if spec.margin else f", and at most {most_better} {better}.")
    return " ".join(filter(None, [ruled_out, time_left(comparisons, spec, found)]))


def time_left(comparisons: Comparisons, spec: MetricSpec, found: Comparison) -> str | None:
    days, stats = found.days_left, comparisons.stats
    if not days:
        return None
    if stats.planned_end:
        return f"The final verdict is due in {formats.wait(days)}."
    size = formats.percent(spec.tolerance or stats.feature.smallest_change)
    goal = "settle this guardrail" if spec.margin else f"detect a {size} change"
    if days > _TOO_LONG:
        return f"There is too little traffic to {goal} within a year."
    return f"At today's traffic it will take {formats.wait(days)} to {goal}."


def extent(spec: MetricSpec, found: Comparison, toward: int) -> str:
    """The size of the change at the better (1) or the worse (-1) end of its range, or at its estimate (0)."""
    place = 1 + toward * spec.sign
    if found.change is None or spec.in_points:
        difference = (found.difference_low, found.difference, found.difference_high)[place]
        return formats.difference(abs(difference or 0), spec.unit).removeprefix("+")
    return formats.number(abs((found.change_low, found.change, found.change_high)[place] or 0), "share")

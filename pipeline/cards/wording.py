"""Figures as they read in a sentence."""

from collections.abc import Sequence

from reports.formats import alike, listed, number
from reports.models.experiment import CardMetric


def side_by_side(metric: CardMetric, names: Sequence[str]) -> str:
    """Returns text such as `$3.76 for opus and $6.12 for sonnet`."""
    values = {name: metric.variants[name].value for name in names}
    unit = alike(values.values(), metric.unit)
    return listed(f"{number(value, unit)} for {name}" for name, value in values.items())


def against(metric: CardMetric, one: str, other: str) -> str:
    """Returns text such as `($3.76 against $6.12)`."""
    values = [metric.variants[name].value for name in (one, other)]
    unit = alike(values, metric.unit)
    return f"({' against '.join(number(value, unit) for value in values)})"

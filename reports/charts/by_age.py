"""An outcome against days since exposure, with a line for each variant."""

from reports import formats
from reports.charts.figure import Column, Figure, lines_figure
from reports.charts.plot import Line, XAxis, line_plot
from reports.models.base import Unit
from reports.models.results import OutcomeByAge


def by_age_figure(title: str, outcome: OutcomeByAge, places: dict[str, int], unit: Unit) -> Figure:
    lines = [Line(places[name], name, outcome.values[name]) for name in sorted(outcome.values, key=places.__getitem__)]
    key = Column("Days since exposure", [formats.number(day) for day in outcome.days], outcome.days)
    plot = line_plot(XAxis.of_numbers(outcome.days, key.head), lines, unit, 240)
    like = formats.alike((max(filter(None, line.values), default=0) for line in lines), unit)
    return lines_figure(title, plot, key, lines, like)

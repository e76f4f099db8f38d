"""The share of each variant's runs by their number of requests."""

from collections.abc import Sequence

from reports import formats
from reports.charts.figure import Column, Figure, lines_figure
from reports.charts.plot import Line, XAxis, line_plot, round_step
from reports.models.monitoring import RunLength

_LONGEST = 100  # stands for this many or more
_FEWEST_POINTS = 6


def run_lengths_figure(variants: Sequence[tuple[int, str, list[RunLength]]]) -> Figure:
    shares = [{each.requests: each.share for each in lengths} for _, _, lengths in variants]
    seen = {length for each in shares for length in each}
    # Every length up to the longest has its place, so that gaps show. The open-ended one stands just past them.
    lengths = [*range(1, max(seen - {_LONGEST} | {_FEWEST_POINTS}) + 1), *(seen & {_LONGEST})]
    names = [f"{length}+" if length == _LONGEST else str(length) for length in lengths]
    lines = [
        Line(place, name, [own.get(length, 0.0) for length in lengths])
        for (place, name, _), own in zip(variants, shares, strict=True)
    ]
    last, step = len(names), int(round_step(len(names) / 7))
    ticks = [(at, names[at - 1], False) for at in (*range(step, last - step + 1, step), last)]
    key = Column("Requests in the run", names, names)
    plot = line_plot(XAxis.of(range(1, last + 1), ticks, (1, last), key.head), lines, "share", 180)
    like = formats.alike((max(own.values(), default=0) for own in shares), "share")
    return lines_figure("Share of runs by number of requests", plot, key, lines, like)

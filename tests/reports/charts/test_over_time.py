from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reports.charts import run_lengths, theme
from reports.charts.over_time import Line, Times, band_figure, values_figure
from reports.charts.plot import BOX, YAxis, stacked_plot
from reports.formats import alike
from reports.models.monitoring import RunLength
from reports.models.results import Band

START = datetime(2026, 3, 1, 22, tzinfo=UTC)
TIMES = Times([START + timedelta(hours=hour) for hour in range(4)], ZoneInfo("Asia/Tokyo"))
BERLIN = ZoneInfo("Europe/Berlin")


def costs(*lines, **options):
    lines = [Line(place, f"v{place}", values) for place, values in enumerate(lines)]
    return values_figure("Cost", TIMES, lines, alike([], "usd"), **options)


def labels(axis):
    return [tick.label for tick in axis.ticks]


def paths(figure, kind):
    return [mark.path for mark in figure.spec.marks if mark.kind == kind]


def test_the_table_is_printed_and_its_csv_is_unrounded():
    table = costs([0.00040001, None, 0.0005, 0.0006]).table
    assert table.rows[:2] == [("2 Mar 2026, 07:00 JST", "$0.000400"), ("2 Mar 2026, 08:00 JST", "—")]
    assert table.values[:2] == [("2026-03-02T07:00:00+09:00", 0.00040001), ("2026-03-02T08:00:00+09:00", None)]


def test_a_day_is_exported_as_the_projects_date():
    midnight = datetime(2026, 10, 4, 22, tzinfo=UTC)
    assert Times([midnight], BERLIN, daily=True).column.values == ["2026-10-05"]


def test_ticks_are_in_the_projects_zone_and_small_costs_do_not_read_as_zero():
    plot = costs([0.0004, 0.0002, 0.0005, 0.0006]).spec
    assert labels(plot.x) == ["07:00", "08:00", "09:00", "10:00"]
    assert labels(plot.y_axes[0]) == ["0", "$0.0002", "$0.0004", "$0.0006"]


@pytest.mark.parametrize("days", [1, 2, 3, 9, 30, 97, 99, 200, 800, 5000])
def test_any_number_of_days_has_a_few_distinct_ticks(days):
    first = datetime(2026, 3, 20, tzinfo=BERLIN)
    axis = Times([first + timedelta(days=day) for day in range(days)], BERLIN, daily=True).axis
    assert 2 <= len(set(labels(axis))) == len(axis.ticks) <= 7
    assert len([tick for tick in axis.ticks if not tick.is_minor]) <= 4
    assert all(0 <= point <= BOX for point in axis.points)


@settings(derandomize=True)
@given(
    st.lists(st.just(0) | st.floats(1e-7, 1e12) | st.floats(-1e12, -1e-7), min_size=2, max_size=2).map(sorted),
    st.sampled_from(["share", "usd", "ms", "number"]),
)
def test_an_axis_holds_its_values_and_no_two_of_its_ticks_read_alike(ends, unit):
    axis = YAxis.holding(*ends, unit)
    slack = (axis.high - axis.low) * 1e-6
    assert axis.low - slack <= ends[0] <= ends[1] <= axis.high + slack
    assert 2 <= len(set(labels(axis))) == len(axis.ticks) <= 7


def test_a_line_breaks_where_a_value_is_unknown_and_a_lone_point_is_still_drawn():
    figure = costs([1.0, None, 2.0, 4.0])
    assert paths(figure, "line") == ["M0,-250M666.7,-500 1000,-1000"]
    assert paths(figure, "dots") == ["M0,-250h.01M1000,-1000h.01"]


def test_a_low_line_has_an_axis_of_its_own_for_when_it_is_shown_alone():
    plot = costs([40.0] * 4, [0.3] * 4, [None] * 4).spec
    assert [axis.high for axis in plot.y_axes] == pytest.approx([0.3, 40])
    assert [mark.axis for mark in plot.marks if mark.kind == "line"][:2] == [1, 0]


def test_the_first_wide_range_does_not_flatten_the_chart():
    band = Band(of="change", middle=[0.1] * 4, low=[-50, -0.1, 0, 0.05], high=[50, 0.3, 0.2, 0.15])
    figure = band_figure("Copied", TIMES, [(1, "b", band)], "share")
    assert labels(figure.spec.y_axes[0]) == ["−10%", "0", "+10%", "+20%", "+30%"]
    assert figure.table.rows[-1][1:] == ("+10.0%", "+5.0%", "+15.0%")


def test_bars_stack_and_a_refund_hangs_below_zero():
    lines = [Line(0, "a", [1, 1, 0, None]), Line(1, "b", [2, -1, 0, None])]
    plot = stacked_plot(TIMES.axis, lines, [False] * 4, "usd", 10, 100)
    assert plot.marks[1].path == "M-5.0,-500h10.0V-1000h-10.0ZM328.3,-250h10.0V0h-10.0Z"


def test_long_runs_share_one_point():
    figure = run_lengths.run_lengths_figure([(0, "a", [RunLength(requests=n, share=0.5) for n in (12, 100)])])
    assert figure.table.rows[-3:] == [("11", "0.0%"), ("12", "50.0%"), ("100+", "50.0%")]


def test_no_two_of_many_series_look_alike():
    assert len({(theme.colour_of(place), *theme.dashes_of(place)) for place in range(50)}) == 50

"""A saved dashboard's page, and its line on Home."""

import zlib
from dataclasses import dataclass

from markupsafe import Markup

from reports import dashboard_table, formats, paths
from reports.charts.dashboard import draw
from reports.charts.dashboard.drawing import Drawing
from reports.charts.figure import Figure, FigureTable
from reports.models.dashboard import Aggregate, ChartReport, DashboardReport, QueryResult, ResultMeasure
from reports.page import Page
from reports.static_files import vega_files
from reports.summary import Summary

FIRST_ROWS = 200  # of a table in the page itself
PAGE_BUDGET = 115_000  # compressed bytes of charts in the page itself; the others load when they are opened

_SUBJECTS: dict[Aggregate, str] = {
    "mean": "Mean {}",
    "median": "Median {}",
    "sum": "Total {}",
    "count": "The count of {}",
    "min": "Minimum {}",
    "max": "Maximum {}",
    "stddev": "The standard deviation of {}",
    "sem": "The standard error of {}",
}
MAX_MISSES = 3


@dataclass(frozen=True)
class ChartView:
    chart: ChartReport
    basis: str = ""
    drawing: Drawing | None = None
    figure: Figure | None = None
    is_whole: bool = True  # else it lacks some rows of its table, or its tooltips


def chart_view(chart: ChartReport, *, light: bool) -> ChartView:
    result = chart.result
    if not result or not result.rows:
        return ChartView(chart)
    drawing = draw(chart, light=light)
    first = result.model_copy(update={"rows": result.rows[:FIRST_ROWS]}) if light else result
    table = FigureTable(*dashboard_table.printed(first), keys=len(result.group_by))
    figure = Figure(chart.title, drawing.spec, table, *dashboard_table.for_csv(result))
    is_whole = len(first.rows) == len(result.rows) and not drawing.is_plain
    return ChartView(chart, dashboard_table.basis(result), drawing, figure, is_whole)


def chart_html(page: Page, chart: ChartReport, *, light: bool) -> Markup:
    """All of a chart below its title. The builder's preview is this too."""
    return _html(page, chart_view(chart, light=light))


def _html(page: Page, view: ChartView) -> Markup:
    return Markup(page.html("dashboard_chart.html", view=view))


def render(report: DashboardReport, page: Page) -> dict[str, bytes]:
    left, misses, sections = PAGE_BUDGET, 0, []
    for chart in report.charts:
        section: tuple[ChartReport, Markup | None, bool] = (chart, None, False)
        # A small chart may fit where a large one did not, but each try costs a drawing.
        if misses < MAX_MISSES or chart.error:
            view = chart_view(chart, light=True)
            html = _html(page, view)
            size = len(zlib.compress(html.encode(errors="replace")))
            if size <= left or chart.error:
                left, section = left - size, (chart, html, view.is_whole)
            else:
                misses += 1
        sections.append(section)
    return vega_files() | page.render(
        "dashboard.html", report=report, sections=sections, chart_html=chart_html, answer=_answer(report)
    )


def summarise(report: DashboardReport) -> Summary:
    broken = sum(chart.error is not None for chart in report.charts)
    status = "Cannot be read" if report.error else formats.count(broken, "broken chart") if broken else ""
    return Summary(
        kind="dashboard",
        name=report.name,
        group=report.group,
        path=paths.page_of(paths.dashboard_folder(report.group, report.id)),
        answer=_answer(report) or "It has no chart with a value yet.",
        as_of=report.as_of,
        status=status,
        tone="warn" if status else "plain",
        size="" if report.error else formats.count(len(report.charts), "chart"),
    )


def _answer(report: DashboardReport) -> str:
    """What the first chart shows. It describes, and claims no difference."""
    if report.error:
        return "Its definition has a mistake, which its page names."
    if not report.run_count:
        return "No runs match."
    return next(filter(None, (_extremes(chart, chart.result) for chart in report.charts if chart.result)), "")


def _extremes(chart: ChartReport, result: QueryResult) -> str:
    place = 1 if chart.kind == "scatter" else chart.drawn_measures[0]
    measure = result.measures[place]
    known = [(value, row) for row in result.rows if (value := row.cells[place].value) is not None]
    if not known or result.truncated:
        return ""
    ends = [pick(known, key=lambda each: each[0]) for pick in (min, max)]
    like = dashboard_table.alike(result, place)
    low, high = (formats.number(value, like) for value, _ in ends)
    subject = _subject(measure)
    if len(result.rows) == 1:
        gap = dashboard_table.left_out(result, result.rows[0], place)
        return f"{subject} is {low} over {formats.count(result.run_count, 'run')}{gap and f' ({gap})'}."
    lowest, highest = (" with ".join(map(_group, result.group_by, row.group_values)) for _, row in ends)
    unknown = formats.count(len(result.rows) - len(known), "other group") if len(known) < len(result.rows) else ""
    if len(known) == 1:
        return f"{subject} is {low} for {lowest}, and unknown for {unknown}."
    if low == high:
        about = "" if ends[0][0] == ends[1][0] else "about "
        return f"{subject} is {about}{low} in every group{unknown and ' that has one'}."
    ties = ("tied" if sum(value == end for value, _ in known) > 1 else "" for end, _ in ends)
    gaps = (dashboard_table.left_out(result, row, place) for _, row in ends)
    low, high = (", ".join(filter(None, parts)) for parts in zip((low, high), ties, gaps, strict=True))
    others = unknown and f" It is unknown for {unknown}."
    return f"{subject} is highest for {highest} ({high}) and lowest for {lowest} ({low}).{others}"


def _subject(measure: ResultMeasure) -> str:
    label = measure.label[:80]
    if label[1:2].islower():
        label = label[0].lower() + label[1:]
    return _SUBJECTS[measure.aggregate].format(label).replace("Total total ", "Total ")


def _group(key: str, value: str) -> str:
    """A name speaks for itself. A number, a code, a yes or no and a blank need their key: noise 0.6."""
    name = (key.partition(".")[2] or key).replace("_", " ")[:40]
    if not value:
        return f"no {name}"
    is_name = len(value) > 2 and value[0].isalpha() and value not in ("True", "False")
    return value[:40] if is_name else f"{name} {value[:40]}"

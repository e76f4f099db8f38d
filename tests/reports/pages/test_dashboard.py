import gzip
import json
import random
import re
from html import unescape

import altair as alt
import pytest

from pipeline.dashboards.report import dashboard_report
from pipeline.dashboards.saved import StoredDashboard
from reports.charts.dashboard import draw
from reports.site import SiteInfo, render_report, summarise
from tests.support.runs import runs_of, sweep

FOLDER = "dashboards/default/d/"
HOSTILE = ["</svg><script>alert(1)</script>", "\"'`{{7*7}}", "__proto__", "=cmd()", "../..", "日本語 🙂", "a\x00\nb"]


def report_of(runs, *charts, **header):
    return dashboard_report(StoredDashboard("default", "d", "1", {"name": "D", "charts": list(charts), **header}), runs)


def page_of(report):
    return render_report(report, SiteInfo())[FOLDER + "index.html"].decode()


def chart(kind, *keys, measures=("m:mean", "m:sum"), **more):
    return {"kind": kind, "group_by": list(keys), "measures": list(measures), **more}


def grid(xs, series):
    return runs_of(
        *(
            {"knobs": {"x": x, "s": s}, "metrics": {"m": n}}
            for n, (x, s) in enumerate((x, s) for x in xs for s in series)
        )
    )


def drawn(runs, definition, light=True):
    drawing = draw(report_of(runs, definition).charts[0], light=light)
    return drawing, drawing.spec["datasets"]["rows"]


@pytest.mark.parametrize(
    ("definition", "axes"),
    [
        (
            chart("bar", "knob.noise", measures=["success:mean", "success:sem"], error_bars="success:sem"),
            ["knob.noise"],
        ),
        (chart("line", "round_number", "knob.mode", measures=["success:mean"], grain="round"), ["round_number"]),
        (
            chart("scatter", "knob.noise", measures=["run_column:total_cost_usd:sum", "success:mean"]),
            ["Total cost (sum, USD)"],
        ),
        (chart("heatmap", "knob.noise", "knob.mode", measures=["success:mean"]), ["knob.noise", "knob.mode"]),
    ],
)
def test_a_chart_is_valid_inline_svg_that_names_its_axes_and_its_n(definition, axes):
    report = report_of(runs_of(*sweep()), definition)
    alt.LayerChart.from_dict(draw(report.charts[0], light=True).spec)
    html = page_of(report)
    assert all(f">{title}</text>" in html for title in axes)
    assert "Success (mean, fraction)" in html
    assert re.search(r'data-tip="[^"]*\(n = \d', html)
    assert re.search(r"\d groups · 12 runs · \d+ observations", html)


def test_a_measured_zero_spread_is_drawn_and_an_unknown_one_is_not():
    runs = runs_of(*({"knobs": {"x": x}, "metrics": {"m": 2}} for x in "aab"))
    _, marks = drawn(runs, chart("bar", "knob.x", measures=["m:sem", "m:mean"], error_bars="m:sem"))
    assert [(mark["y"], mark.get("low"), mark.get("high")) for mark in marks] == [(2, 2, 2), (2, None, None)]


def test_with_one_key_the_measures_are_the_series_and_with_two_the_second_key_is():
    runs = grid("a", [10, 9])
    assert drawn(runs, chart("bar", "knob.x"))[0].legend == ["M (mean)", "M (sum)"]
    assert drawn(runs, chart("bar", "knob.x", "knob.s"))[0].legend == ["9", "10"]


@pytest.mark.parametrize(("kind", "most"), [("bar", 8), ("line", 8), ("scatter", 3)])
def test_a_chart_over_its_limit_says_how_many_series_it_left_out(kind, most):
    drawing, marks = drawn(grid("ab", range(10)), chart(kind, "knob.x", "knob.s"))
    assert len({mark["series"] for mark in marks}) == most
    assert drawing.notes[0].startswith(f"{10 - most} of 10 series left out")


def test_a_line_keeps_the_distances_between_numbers():
    assert [mark["x"] for mark in drawn(grid([1, 2, 100], "s"), chart("line", "knob.x", "knob.s"))[1]] == [1, 2, 100]


def test_names_stay_text_everywhere():
    charts = [
        chart(kind, "knob.x", "knob.s", title=HOSTILE[0]) for kind in ("bar", "line", "scatter", "heatmap", "table")
    ]
    report = report_of(
        grid(HOSTILE, HOSTILE[:3]), *charts, description=HOSTILE[0], filters=[f"knob.x:not_in:{HOSTILE[0]}!"]
    )
    files = render_report(report, SiteInfo())
    html = files[FOLDER + "index.html"].decode()
    assert "<script>alert" not in html
    assert {"__proto__", "日本語 🙂"} < set(map(unescape, re.findall(r">([^<]+)</text>", html)))
    assert all(path.startswith((FOLDER, "static/vega.")) and ".." not in path for path in files)
    assert all(
        b"\n=cmd" not in content and b"\n'=cmd" in content for path, content in files.items() if path.endswith(".csv")
    )


@pytest.fixture(scope="module")
def many():
    draws = random.Random(1)
    knobs = ({"x": n % 80, "s": n // 80, "seed": draws.getrandbits(40)} for n in range(5_200))
    return runs_of(*({"knobs": each, "metrics": {"m": draws.random(), "k": draws.random()}} for each in knobs))


@pytest.mark.slow
def test_a_first_view_stays_light_with_5000_rows_in_every_kind_of_chart(many):
    charts = [chart(kind, "knob.seed", measures=["m:mean", "k:mean"]) for kind in ("table", "bar", "scatter", "line")]
    files = render_report(report_of(many, *charts, chart("heatmap", "knob.x", "knob.s")), SiteInfo())
    html = files[FOLDER + "index.html"]
    assert len(gzip.compress(html)) < 130_000  # the stylesheet and the script take the rest
    assert b"first 5,000 of 5,200 groups" in html
    assert len(json.loads(files[FOLDER + "report.json"])["charts"][0]["result"]["rows"]) == 5_000
    assert max(content.count(b"\n") for path, content in files.items() if path.endswith(".csv")) == 5_001


def test_the_page_says_what_it_rests_on_and_what_is_wrong_in_place():
    charts = [chart("bar", "knob.nosie", measures=["success:max"]), chart("bar", "knob.mode", measures=["success:max"])]
    report = report_of(runs_of(*sweep()), *charts, cohort={"run_id": ["r3", "r6", "gone"]}, filters=["status:in:done"])
    text = unescape(page_of(report))
    assert all(part in text for part in ("Did you mean 'knob.noise'", "<code>gone</code>", "status is done", "<svg"))
    summary = summarise(report)
    assert (summary.status, summary.tone) == ("1 broken chart", "warn")
    assert summary.answer.startswith("Maximum success is highest for loose (0.50)")


def test_an_empty_cohort_reads_no_runs_match():
    assert "No runs match" in page_of(report_of(runs_of({}), chart("bar", "knob.x"), cohort={"label": "none"}))


def test_groups_that_read_the_same_are_not_ranked():
    runs = runs_of({"variant": "a", "metrics": {"m": 0.56801}}, {"variant": "b", "metrics": {"m": 0.56802}})
    assert summarise(report_of(runs, chart("table", "variant"))).answer == "Mean M is about 0.568 in every group."


def test_a_tie_for_highest_is_said():
    runs = runs_of(*({"variant": name, "metrics": {"m": score}} for name, score in zip("abc", (1, 1, 0), strict=True)))
    assert "variant a (1, tied)" in summarise(report_of(runs, chart("table", "variant"))).answer


def test_the_sentence_gives_the_key_of_a_group_that_is_not_a_name():
    runs = runs_of(
        {"model": "atlas", "knobs": {"top_p": 0.5}, "metrics": {"score": 0.92}},
        {"knobs": {"top_p": 1}, "metrics": {"score": 0.356}},
    )
    report = report_of(runs, chart("table", "model", "knob.top_p", measures=["score:mean"]))
    assert summarise(report).answer == (
        "Mean score is highest for atlas with top p 0.5 (0.920) and lowest for no model with top p 1 (0.356)."
    )


@pytest.mark.parametrize("kind", ["bar", "line", "scatter"])
def test_a_group_with_no_value_is_said_to_be_missing_and_does_not_pass_for_zero(kind):
    runs = runs_of({"variant": "a", "metrics": {"m": 0}}, {"variant": "b"})
    assert "Not drawn, for lack of a value: 1 group." in drawn(runs, chart(kind, "variant"))[0].notes


def test_error_bars_reach_as_far_above_a_value_as_below():
    runs = runs_of(*({"variant": "a", "metrics": {"m": score}} for score in (1, 3)))
    _, (mark,) = drawn(runs, chart("bar", "variant", measures=["m:mean", "m:sem"], error_bars="m:sem"))
    assert (mark["low"], mark["y"], mark["high"]) == pytest.approx((1, 2, 3))


def test_a_heatmap_is_stronger_where_the_value_is_higher():
    _, marks = drawn(grid([1, 2], "ab"), chart("heatmap", "knob.x", "knob.s"))
    fills = [mark["fill"] for mark in sorted(marks, key=lambda mark: float(mark["name"]))]
    assert fills == sorted(set(fills))

"""Whatever the runs hold and whatever is asked, the answer is a chart or a refusal."""

from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pipeline.dashboards.cohort import select
from pipeline.dashboards.definition import Chart, Cohort
from pipeline.dashboards.fields import list_fields
from pipeline.dashboards.grammar import OPERATORS
from pipeline.dashboards.refusals import Refusal, checked
from pipeline.dashboards.report import chart_report
from reports.page import Page, SiteInfo
from reports.pages.dashboard import chart_html
from tests.support.runs import runs_of

ODD = [None, "", " ", "nan", "inf", "^.*$", "0001-01-01", "9999-12-31", "é\x00", 0, -1e299, 1e-300, 2**70, True, [], {}]
KEYS = [
    "knob.k",
    "knob.day",
    "knob.^.*$",
    "knob.",
    "label.p",
    "label_flag.*",
    "run_id",
    "time",
    "day",
    "started",
    "cost_usd",
]
KEYS += ["total_cost_usd", "agent_model.a", "lineage.k", "round_number", "agent_id", "agent_role", "key.k", "", "row"]


@pytest.fixture(scope="module")
def runs():
    def run(number, odd):
        score = [1e299, -1e299, 0, None][number % 4]
        metric = {
            "score": score,
            "per_round": {-number: odd},
            "per_agent": {"": score},
            "keyed": [{"keys": {"k": odd}, "value": score}],
        }
        knobs = {"k": odd, "^.*$": odd, "": odd, "day": ODD[6 + number % 2]}
        families = {
            "knobs": knobs,
            "labels": [f"p={odd}", "*", "=", odd],
            "lineage": {"k": odd},
            "metrics": {"m": metric, "*": odd},
        }
        return families | {"agents": [{"id": "a", "model": odd}], "started": number % 2 == 0, "cost_usd": number / 3}

    return runs_of(*map(run, range(len(ODD)), ODD), {})


def joined(separator, *choices):
    return st.tuples(*map(st.sampled_from, choices)).map(lambda parts: separator.join(map(str, parts)))


CHARTS = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(["bar", "line", "scatter", "heatmap", "table"]),
        "grain": st.sampled_from(["run", "round", "agent", "keyed"]),
        "group_by": st.lists(st.sampled_from(KEYS), min_size=1, max_size=2, unique=True),
        "measures": st.lists(
            joined(":", ["m", "m", "*", "run_column:total_cost_usd"], ["mean", "sum", "sem", "count"]),
            min_size=2,
            max_size=3,
        ),
        "filters": st.lists(joined(":", KEYS, list(OPERATORS)[:5], [*ODD, ","]), max_size=1),
        "sort": st.sampled_from(["group", "measure_descending"]),
    }
)
COHORTS = st.just({}) | st.fixed_dictionaries({"knob": joined("", ["k", "^.*$"], ["=", "!=", ">"], ODD)})


@pytest.mark.slow
def test_any_chart_is_drawn_or_refused(runs):
    page, drawn = Page(SiteInfo(), "index.html"), []
    page.first_view = False

    @settings(max_examples=300, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
    @given(COHORTS, CHARTS)
    def ask(cohort, chart):
        with suppress(Refusal):
            report = chart_report(select(runs, checked(Cohort, cohort)), checked(Chart, chart), [])
            drawn.append(chart_html(page, report, light=False))
            assert sum(row.observation_count for row in report.result.rows) == report.result.observation_count

    ask()
    assert sum("data-spec" in html for html in drawn) > 10


@pytest.mark.parametrize("grain", ["run", "round", "agent", "keyed"])
def test_odd_runs_have_their_fields_listed(runs, grain):
    assert "knob.^.*$" in [each.key for each in list_fields(select(runs, Cohort()), grain).dimensions]

import gzip
import os
import posixpath
import re
import subprocess
import sys
from datetime import timedelta

import pytest

from reports import paths
from reports.models.health import ReportHealth
from reports.page import Page
from reports.site import SiteInfo, render_report, render_site, static_files, summarise, with_notice
from tests.cards.boards import Board, around
from tests.reports.made import feature_report, split, traffic

pytestmark = pytest.mark.slow
SITE = SiteInfo("Test", "Europe/Berlin")


def first_view_weight(report):
    page = render_report(report, SITE)[summarise(report).path]
    return sum(len(gzip.compress(content)) for content in (page, *static_files().values()))


def default_view_only(page, param, values, default, *, slot=Page.slot, inline=True, caller):
    return slot(page, param, values, default, inline=inline, caller=lambda v: caller(v) if page.first_view else str(v))


def test_a_site_without_dashboards_has_no_vega(feature):
    assert not [
        path for path, content in render_site([feature], SITE).items() if "vega." in path or b"data-vega" in content
    ]


def test_a_report_is_its_page_its_json_and_files_named_by_content(feature):
    files = render_report(feature, SITE)
    assert files["features/support-chat/report.json"] == feature.to_json()
    assert all(path.startswith("features/support-chat/") for path in files)
    assert {path.rpartition("/")[2] for path in files if not paths.is_hashed(path)} == {"index.html", "report.json"}


def test_the_views_that_load_on_need_take_less_room_than_the_report_itself(feature, experiment):
    for report in (feature, experiment):
        files = render_report(report, SITE)
        assert 0 < sum(len(content) for path, content in files.items() if "/views." in path) < len(report.to_json())


def test_another_process_in_another_zone_renders_the_same_bytes_without_heavy_imports(demo, feature):
    script = """
import sys
from reports.models.feature import FeatureReport
from reports.site import SiteInfo, render_report
files = render_report(FeatureReport.model_validate_json(sys.stdin.read()), SiteInfo("Test", "Europe/Berlin"))
assert not {"pandas", "scipy", "pipeline"} & set(sys.modules)
sys.stdout.buffer.write(files["features/support-chat/index.html"])
"""
    here = render_report(feature, SITE)["features/support-chat/index.html"]
    environment = os.environ | {"TZ": "Asia/Kolkata", "PYTHONHASHSEED": "7"}
    there = subprocess.run(
        [sys.executable, "-c", script], input=feature.to_json(), capture_output=True, env=environment
    )
    assert there.stdout == here, there.stderr


def test_a_report_that_could_not_be_refreshed_says_so(experiment):
    path = summarise(experiment).path
    page = render_report(experiment, SITE)[path]
    health = ReportHealth(
        kind="experiment", name="", page=path, state="out_of_date", problem="<runs> failed", as_of=None
    )
    assert b"Out of date" not in page
    assert re.search(rb"Out of date.*&lt;runs&gt; failed", with_notice(page, health, SITE), re.DOTALL)


def test_a_one_off_site_has_no_empty_page_and_no_dead_link(feature):
    files = render_site([feature], SITE)
    pages = {path: content.decode() for path, content in files.items() if path.endswith(".html")}
    assert set(pages) == {paths.HOME, paths.GUIDE, "features/index.html", summarise(feature).path}
    for path, html in pages.items():
        for link in re.findall(r'(?:href|src)="([^"#?:]+)[#"]', html):
            assert posixpath.normpath(posixpath.join(posixpath.dirname(path), link)) in files, (path, link)


def test_a_page_gives_the_age_of_its_data_in_the_projects_zone(feature):
    page = render_report(feature, SiteInfo("Test", "Asia/Tokyo"))[summarise(feature).path].decode()
    assert re.search(r"Data up to <time[^>]*>30 Oct 2024, 2[01]:\d\d JST", page)


def test_the_first_view_of_10_000_cards_on_8_variants_is_light():
    board = Board()
    for variant in range(8):
        board.cards(f"model-{variant}", around(1 + variant, cards=1250), fixes=variant % 2)
    assert first_view_weight(board.report()) < 150_000


def test_the_first_view_of_8_variants_and_20_metrics_over_a_year_is_light(tmp_path, monkeypatch):
    variants = {f"model-{number}": {"copy": 0.2 + number / 20} for number in range(8)}
    kinds = ["sum(copy)", "avg(copy)", "count(copy)", "avg(call.latency_ms)"]
    metrics = {f"metric_{number}": {"value": kinds[number % 4]} for number in range(20)}
    files = traffic(variants, users=1000, days=(0, 365))
    report = feature_report(tmp_path, files, split(0, dict.fromkeys(variants, 1)), metrics)
    # The views against other baselines are most of the work, and none is in the first view.
    monkeypatch.setattr(Page, "slot", default_view_only)
    assert first_view_weight(report) < 150_000


def test_the_first_view_of_50_periods_is_light(feature):
    shift = [timedelta(days=50 - number) for number in range(46)]
    periods = [
        *(feature.periods[0].model_copy(update={"start": feature.periods[0].start - by}) for by in shift),
        *feature.periods,
    ]
    tests = [test.model_copy(update={"steps": [step + len(shift) for step in test.steps]}) for test in feature.tests]
    longer = {"periods": periods, "tests": tests}
    assert first_view_weight(feature.model_copy(update=longer)) < 150_000

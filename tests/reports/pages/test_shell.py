import re
from datetime import timedelta

from reports import paths
from reports.kinds import KINDS
from reports.models.changes import ChangeHistory, Changes, ReportChange
from reports.site import SiteInfo, Summary, render_changes, render_shell
from reports.summary import Highlight
from tests.reports.made import START, troubled_health

SITE = SiteInfo()


def summary(name, kind="feature", **fields):
    folder = f"dashboards/{fields['group']}" if kind == "dashboard" else f"{kind}s"
    return Summary(kind=kind, name=name, path=f"{folder}/{name}/index.html", answer="Fine.", as_of=START, **fields)


def names(page):
    return re.findall(r"<bdi>(\w+)</bdi></a>", page.decode())


def headings(page):
    return [re.sub(r"<[^>]+>", "", found).strip() for found in re.findall(r"<h2>(.*?)</h2>", page.decode())]


def test_home_opens_with_spend_then_what_changed_then_what_is_ready_to_decide():
    tile = Highlight(label="Last 7 days", value="$620")
    spend = summary("Spend", "spend", highlights=[tile], news=["chat's cost per request doubled."], tone="warn")
    tests = [summary("calm"), summary("paused", tone="warn"), summary("harm", tone="bad"), summary("old")]
    ready = summary("win", tone="good", ready_to_decide=True)
    home = render_shell([*tests, ready, spend], troubled_health(), SITE)[paths.HOME]
    assert headings(home) == ["Spend", "What changed", "Ready to decide", "Needs attention", "A/B tests"]
    assert names(home) == ["Spend", "Spend", "win", "harm", "paused", "calm", "old"]
    assert all(text in home for text in (b"$620", b"doubled", b"Out of date"))


def test_what_has_been_decided_no_longer_awaits_a_decision():
    ready = summary("win", tone="good", ready_to_decide=True, status="Ready to ship")
    home = render_shell([ready, summary("Decisions", "decision", decided=[ready.path])], None, SITE)[paths.HOME]
    assert (headings(home), b"Decided" in home) == (["A/B tests", "Decisions"], True)


def test_the_navigation_leaves_out_empty_sections_whose_addresses_stay():
    files = render_shell([summary("chat")], troubled_health(), SiteInfo(sections=("feature",)))
    (navigation,) = re.findall(r'<nav aria-label="Site">(.*?)</nav>', files[paths.HOME].decode(), re.DOTALL)
    assert re.findall(r">([^<]+)</a>", navigation) == ["A/B tests", "Changes", "Health", "How to read this"]
    assert b"No coding agent tests yet" in files["experiments/index.html"]


def test_experiments_are_listed_latest_run_first():
    runs = {"pins": None, "early": START, "late": START + timedelta(days=1)}
    summaries = [summary(name, "experiment", last_run=moment) for name, moment in runs.items()]
    assert names(render_shell(summaries, None, SITE)["experiments/index.html"]) == ["late", "early", "pins"]


def test_every_empty_page_says_what_to_do_next():
    files = render_shell([], None, SITE) | render_changes(None, SITE)
    for path in (paths.HOME, paths.CHANGES, *(kind.page for kind in KINDS.values() if not kind.single)):
        assert re.search(rb'class="empty".*<code>readout \w+</code>', files[path], re.DOTALL), path


def test_only_health_and_the_status_files_follow_the_clock():
    now, later = (render_shell([summary("old")], troubled_health(START + timedelta(hours=h)), SITE) for h in (0, 1))
    assert {path for path in now if now[path] != later[path]} == {paths.HEALTH, paths.STATUS_JSON, paths.STATUS_SCRIPT}


def test_health_gives_each_failure_its_fix_and_lists_rows_set_aside():
    page = render_shell([], troubled_health(), SITE)[paths.HEALTH].decode()
    for text in ("Name it under <code>columns</code>", "logs/a.csv", "&#39;soon&#39; is not a time", "logs/gone.csv"):
        assert text in page
    assert "features/old" not in page


def test_whatever_names_a_dashboard_is_marked_with_its_group():
    home = render_shell([summary("spend", "dashboard", group="team"), summary("chat")], None, SITE)[paths.HOME].decode()
    assert re.findall(r'<(\w+)[^>]* data-group="team"', home) == ["section", "ul", "li"]


def test_changes_link_only_to_reports_that_still_exist():
    changes = [
        ReportChange(kind="report", report=name, page=f"features/{name}/index.html", subject=[], text="went")
        for name in ("here", "gone")
    ]
    entry = Changes(old="1", new="2", as_of=START, causes=["data"], summary="Two.", changes=changes, omitted=3)
    page = render_changes(ChangeHistory(entries=[entry], pages=[changes[0].page]), SITE)[paths.CHANGES].decode()
    assert "../features/here/index.html" in page
    assert "features/gone" not in page
    assert "readout diff 1 2 --all" in page

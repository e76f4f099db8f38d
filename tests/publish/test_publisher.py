import json
import re

import pytest

from pipeline.errors import UserError
from pipeline.publish.history import HISTORY
from pipeline.publish.snapshots import Archive
from reports import paths
from reports.models.changes import ChangeHistory
from tests.publish.sites import contents, faults, publish_site, shows, small_site, store_of
from tests.support.projects import write_project


def test_only_a_publish_that_changes_something_makes_a_snapshot(project):
    ids = [
        publish_site(project, small_site({"chat": users}, clock=clock)).snapshot
        for users, clock in [(1, "noon"), (1, "one"), (2, "two"), (1, "three")]
    ]
    assert ids[0] == ids[1]
    assert Archive(store_of(project)).ids == [ids[0], ids[2], ids[3]]


def test_a_publish_tells_what_changed_and_why(project):
    publish_site(project, small_site({"chat": 100}), rows=10)
    changes = publish_site(project, small_site({"chat": 150}), rows=12).changes
    assert [change.text for change in changes.changes] == ["100 → 150 (+50, +50.0%)"]
    assert changes.notes == ["The data changed: requests (10 → 12 rows)."]


def test_changes_that_a_failed_publish_never_told_are_told_by_the_next(tmp_path):
    project = write_project(tmp_path)
    publish_site(project, small_site({"chat": 1}))
    files = small_site({"chat": 2}) | {"extra.txt": b"ours"}
    (tmp_path / "site/extra.txt").write_text("in the way")
    with pytest.raises(UserError):
        publish_site(project, files)
    (tmp_path / "site/extra.txt").unlink()
    assert publish_site(project, files).changes.summary == "1 figure moved."
    assert publish_site(project, files).changes is None


def test_the_same_runs_give_the_same_site_anywhere(tmp_path):
    one, other = (write_project(tmp_path / name) for name in "ab")
    for project in (one, other):
        for users in (1, 2):
            publish_site(project, small_site({"chat": users}))
    sites = [contents(project) for project in (one, other)]
    # Only the time of each update may differ.
    timeless = [site | {HISTORY: re.sub(rb'"published_at": "[^"]*"', b"", site[HISTORY])} for site in sites]
    assert timeless[0] == timeless[1]


@pytest.mark.parametrize(("reports", "rows"), [({}, 10), ({"chat": 0}, 0)])
def test_an_empty_site_never_replaces_a_full_one(project, reports, rows):
    full = small_site({"chat": 1})
    publish_site(project, full)
    empty = small_site(reports, style="blue", clock="one")

    published = publish_site(project, empty, rows=rows)

    assert "keeps its reports" in published.withheld
    assert shows(project, {path: full[path] for path in (paths.HOME, "features/chat/report.json")})
    assert shows(project, {paths.HEALTH: empty[paths.HEALTH]})
    assert faults(project) == []
    assert len(Archive(store_of(project)).ids) == 1


def test_a_dashboard_can_be_edited_before_there_is_any_data(tmp_path):
    project = write_project(tmp_path)
    for name in ("Draft", "Final"):
        report = json.dumps({"as_of": None, "name": name}, indent=1).encode()
        files = small_site({}) | {"dashboards/default/sweep/report.json": report}
        assert publish_site(project, files, rows=0).withheld is None
    assert shows(project, files)


def test_a_failed_run_removes_no_report(project):
    publish_site(project, small_site({"chat": 1, "search": 1}))
    publish_site(project, small_site({"chat": 2}, style="blue"), complete=False)
    assert "features/search/index.html" in contents(project)
    assert faults(project) == []

    publish_site(project, small_site({"chat": 2}, style="blue"))
    assert "features/search/index.html" not in contents(project)


def test_the_site_names_the_settings_that_changed_but_no_value_or_input(tmp_path):
    for title, rows in (("One", 1), ("Two", 2)):
        project = write_project(tmp_path, {"title": title, "sources": {"requests": "private/logs.csv"}})
        publish_site(project, small_site({"chat": rows}), rows=rows)
    everything = b"".join(path.read_bytes() for path in (tmp_path / "site").rglob("*") if path.is_file())
    assert not [word for word in (b"private", b"requests", b"Two", str(tmp_path).encode()) if word in everything]
    entry = ChangeHistory.model_validate_json(contents(project)[HISTORY]).entries[0]
    assert (entry.causes, entry.settings) == (["data", "configuration"], ["title"])


def test_routine_changes_do_not_push_an_important_one_off_the_changes_page(tmp_path):
    project = write_project(tmp_path, {"snapshots": {"keep": 1}})
    publish_site(project, small_site({"chat": 0, "search": 0}))
    for users in range(1, 10):
        publish_site(project, small_site({"chat": users}))
    history = ChangeHistory.model_validate_json(contents(project)[HISTORY])
    assert [entry.changes[0].kind for entry in history.entries] == ["figure"] * 5 + ["report"] * 2
    assert history.pages == ["features/chat/index.html"]

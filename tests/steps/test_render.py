"""A refresh draws no finished test again, and still gives the site of a first run."""

import pytest

from reports.pages.feature_results import ResultsView
from tests.reports.made import published, split, traffic, traffic_project

pytestmark = pytest.mark.slow

TESTS = [{"old": 1, name: 1} for name in ("b", "c", "d", "e")]


def site_of(folder, tests, metrics=None, late=0):
    parts = [
        traffic({name: {"node": name} for name in weights}, users=40, days=(day, day + 1))
        for day, weights in enumerate(TESTS[:tests])
    ]
    parts.append(traffic({"b": {}}, users=late, days=(0.2, 0.8)))
    files = {name: [row for part in parts for row in part[name]] for name in parts[0]}
    routing = [row for day, weights in enumerate(TESTS[:tests]) for row in split(day, weights)]
    page = published(traffic_project(folder, files, routing, metrics)) / "features/chat"
    index = (page / "index.html").read_text()
    return index, {path.name: path.read_bytes() for path in page.glob("data/*") if path.name in index}


@pytest.mark.parametrize(
    ("change", "redrawn"),
    [({}, {"d", "e"}), ({"late": 5}, {"b", "d", "e"}), ({"metrics": {"kept": {"value": "sum(copy)"}}}, set("bcde"))],
    ids=["a new test", "and late rows", "and another metric"],
)
def test_only_the_tests_that_changed_are_drawn_again(tmp_path, monkeypatch, change, redrawn):
    site_of(tmp_path / "refreshed", 3)
    drawn, blocks = set(), ResultsView.blocks
    monkeypatch.setattr(ResultsView, "blocks", lambda view, name: drawn.update(view.routed) or blocks(view, name))
    refreshed = site_of(tmp_path / "refreshed", 4, **change)
    assert drawn - {"old"} == redrawn
    assert refreshed == site_of(tmp_path / "fresh", 4, **change)

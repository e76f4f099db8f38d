import copy
import random

import pytest

from tests.publish.diff.reports import diff_sites, feature, period, told
from tests.publish.diff.test_dashboards import chart
from tests.publish.diff.test_experiments import experiment

SITE = {
    "features/chat": feature(period("improvement", monitoring={"a": {"requests": 5, "runs": {"count": 1}}})),
    "experiments/models": experiment(pairs=[{"variants": ["a", "b"], "answer": {"state": "collecting"}}]),
    "dashboards/default/sweep": {"name": "Sweep", "charts": [chart({"low": [1]})]},
}


def test_equal_sites_have_no_changes():
    changes = diff_sites(SITE, SITE)
    assert (changes.changes, changes.summary, changes.causes) == ([], "No report changed.", None)


def test_across_reports_a_flip_comes_first_then_reports_then_the_largest_move():
    def site(verdict, small, large, only):
        return {
            "features/a": feature(period(value=small), name="a"),
            "features/b": feature(period(value=large), name="b"),
            f"features/{only}": feature(name=only),
            "features/z": feature(period(verdict), name="z"),
        }

    changes = diff_sites(site("undecided", 0.5, 0.1, "old"), site("improvement", 0.6, 0.15, "new"))
    assert [one.report for one in changes.changes] == ["z", "old", "new", "b", "a"]
    assert changes.summary == "1 verdict changed, 1 report gone, 1 report added and 2 figures moved."
    moved = changes.changes[3]
    assert (moved.old, moved.new, moved.difference, moved.relative) == pytest.approx((0.1, 0.15, 0.05, 0.5))


def test_the_diff_is_dated_by_the_newest_row_of_any_report():
    site = {"features/a": feature(as_of="2026-10-02T00:00:00Z"), "features/b": feature(as_of=None)}
    assert diff_sites(site, site).as_of.isoformat() == "2026-10-02T00:00:00+00:00"


def test_a_change_with_no_name_here_is_still_a_change():
    old, new = (feature(period(trend={"step": step})) for step in ("hour", "day"))
    assert told(old, new) == [("detail", "", "changed in minor details")]


def test_fields_that_only_one_release_writes_are_no_change():
    old, new = feature(period()), feature(period(mixed_users=3, built_in={}, later={"x": 1}), unit="user")
    assert told(old, new) == told(new, old) == []


def test_a_verdict_from_a_later_release_is_shown_as_it_is_spelt():
    assert told(feature(period()), feature(period("too_close")))[0][2] == "Undecided → too close"


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def test_any_field_may_be_missing_or_of_another_type():
    chance = random.Random(4)
    for _ in range(400):
        other = copy.deepcopy(SITE)
        for _ in range(chance.randint(1, 4)):
            holder, key = chance.choice(list(places(other)))
            if chance.random() < 0.3 and holder is not other:
                del holder[key]
            else:
                holder[key] = copy.deepcopy(chance.choice([None, 1, 1e308, "x", True, [], [1], [[]], {}, {"a": []}]))
        for old, new in ((SITE, other), (other, SITE)):
            changes = diff_sites(old, new)
            assert changes.to_json()
            assert all(change.report and change.text for change in changes.changes)

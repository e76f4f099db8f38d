import pytest

from pipeline.errors import UserError
from pipeline.traffic.user_values import user_values
from tests.support.projects import synced_store, write_project
from tests.traffic.written import event, project_of, request, split

METRICS = {"bought": {"conversion": "buy"}, "basket": {"value": "avg(buy)"}}
FILES = {
    "requests.csv": "time,feature,variant,user_id\n"
    + "".join(f"2026-11-01,chat,{pair}\n" for pair in ("a,007", "b,ann", "a,both", "b,both")),
    "events.csv": "time,user_id,name,value\n2026-11-02,ann,buy,5\n2026-11-03,ann,buy,7\n",
}


@pytest.fixture
def project(tmp_path):
    sources = {"requests": "requests.csv", "events": "events.csv"}
    return write_project(tmp_path, {"sources": sources, "features": {"chat": {"metrics": METRICS}}}, FILES)


def test_each_kept_user_has_a_row(project):
    values = user_values(project, synced_store(project), "chat")
    assert values.columns == ["user_id", "variant", "bought", "basket.numerator", "basket.denominator"]
    assert values.rows() == [("007", "a", 0, 0, 0), ("ann", "b", 1, 12, 2)]


def test_an_unknown_feature_or_period_is_refused(project):
    store = synced_store(project)
    with pytest.raises(UserError, match="Did you mean 'chat'"):
        user_values(project, store, "chats")
    with pytest.raises(UserError, match="0 to 0"):
        user_values(project, store, "chat", 1)


def test_a_ramp_has_a_row_for_each_step_and_a_window_counts_once(tmp_path):
    requests = [request(1), request(30, variant="b"), request(60, "late")]
    metrics = {"soon": {"value": "count(copy)", "within": "2d"}, "all": {"value": "count(copy)"}}
    project = project_of(tmp_path, requests, [event(40)], split(0, a=9, b=1) + split(24, a=1, b=1), metrics=metrics)
    values = user_values(project, synced_store(project), "chat", None)
    assert values.columns == ["user_id", "variant", "step", "soon", "all"]
    assert values.rows() == [("late", "a", 1, None, 0), ("u", "a", 0, 1, 0), ("u", "b", 1, None, 1)]

import json
import math
import os
import warnings
from contextlib import suppress
from datetime import date

import pytest
import yaml

from benchmarks.plan_power import CASES, TOLERANCE, measured
from pipeline.cli import main
from pipeline.config.project import Project
from pipeline.errors import UserError
from pipeline.traffic.power import plans, replay
from pipeline.traffic.power.plans import plan_test
from pipeline.traffic.power.request import plan_request
from pipeline.traffic.report import feature_reports
from reports.models.power import AbTestPlan
from reports.site import SiteInfo, render_report
from tests.decisions.made import COSTS, PAID, write_logs
from tests.support.projects import synced_store, write_project
from tests.traffic.reference.logs import random_logs

OLD = {0: {"old": 1}}
METRICS = PAID | {
    "soon": {"conversion": "paid", "within": "3d"},
    "late": {"conversion": "paid", "within": "30d"},
    "lost": {"conversion": "paid", "better": "lower"},
    "never": {"conversion": "refund"},
    "dear": {"value": "p90(call.cost_usd)"},
    "both": {"value": "count(paid) * count(call)"},
}


def planner(project):
    store = synced_store(project)
    return lambda change="10%", metric=None, name="chat": plan_test(
        project, store, name, plan_request(change, (1, 1), metric)
    )


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    """A thousand new users a day, of whom 30% pay, for $1 each."""
    return planner(write_logs(tmp_path_factory.mktemp("plan"), OLD, 10, daily=1000, feature={"metrics": METRICS}))


def test_a_plan_from_todays_traffic(plan):
    found = plan()
    planned, open_ended = found.planned_end, found.open_ended
    assert (planned.users, planned.days) == (pytest.approx(8030, rel=0.1), math.ceil(planned.users / 1000))
    assert open_ended.users == pytest.approx(1.8 * planned.users, rel=0.02) and open_ended.extrapolated
    assert planned.cost_usd == pytest.approx(1000 * planned.days)
    assert [each.users for each in found.detectable] == [7000, 14_000, 28_000, 56_000]
    assert Project(**yaml.safe_load(planned.settings)).features["chat"].planned_days == planned.days
    assert Project(**yaml.safe_load(open_ended.settings)).features["chat"].planned_users >= 14_000


def test_a_window_adds_its_days(plan):
    assert plan(metric="soon").planned_end.days == pytest.approx(plan().planned_end.days + 3, abs=1)


def test_a_change_is_for_the_better_unless_it_has_a_sign(plan):
    assert [plan(change, "lost").change for change in ("10%", "+10%", -0.1, None)] == [-0.1, 0.1, -0.1, -0.05]


def test_percentiles_and_cost_can_be_planned_for(plan):
    assert [plan(metric=key).value for key in ("dear", "cost_per_user")] == pytest.approx([1, 1], rel=0.01)


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"metric": "never"}, "too few to plan from"),
        ({"metric": "late"}, "9 whole days. A plan needs 32"),
        ({"metric": "both"}, "gets no verdict"),
        ({"metric": "payd"}, "Did you mean 'paid'"),
        ({"name": "chta"}, "Did you mean 'chat'"),
        ({"change": "300%"}, "cannot rise"),
        ({"change": "-100%"}, "cannot fall"),
        ({"change": "10"}, "with a % sign"),
        ({"change": "nan"}, "must be a share"),
        ({"change": "0%"}, "must be a share"),
    ],
)
def test_what_cannot_be_planned_is_refused(plan, asked, said):
    with pytest.raises(UserError, match=said):
        plan(**asked)


@pytest.mark.parametrize("weights", [[1], [1, 0], [-1, -1], [1, float("nan")], [1, float("inf")], [1] * 101])
def test_weights_that_make_no_test_are_refused(weights):
    with pytest.raises(UserError, match="A test"):
        plan_request("10%", weights, None)


def test_a_sample_gives_nearly_the_same_plan(plan, monkeypatch):
    whole = plan()
    monkeypatch.setattr(replay, "_SAMPLE_ROWS", 4000)
    monkeypatch.setattr(replay, "_SAMPLE_SENDERS", 500)
    assert plan().planned_end.users == pytest.approx(whole.planned_end.users, rel=0.1) and plan() != whole


def test_small_logs_and_unknown_cost_are_said(tmp_path):
    plan = planner(write_logs(tmp_path, OLD, 4, daily=100, costs=COSTS | {"old": None}))
    found = plan("1%")
    assert (found.planned_end.days, plan().planned_end.cost_usd) == (None, None)
    assert sum(note.startswith("This is rough") for note in found.notes) == 2
    with pytest.raises(UserError, match="not all known"):
        plan(metric="cost_per_user")


def test_a_flag_with_no_exposures_yet_is_planned_from_its_calls(tmp_path):
    write_logs(tmp_path, OLD, 4)
    sources = {name: f"{name}.csv" for name in ("requests", "events")}
    project = write_project(tmp_path, {"sources": sources, "features": {"flag": {"calls": "chat", "metrics": PAID}}})
    found = planner(project)(name="flag")
    assert found.detectable[0].users == 2100 and "every user of chat" in found.notes[0]


def test_the_command_prints_the_plan(tmp_path, capsys):
    synced_store(write_logs(tmp_path, OLD, 4))
    words = ["plan", "chat", "--change", "-20%", "--weights", "90,10", "-c", str(tmp_path / "readout.yaml")]
    assert main([*words, "--json"]) == 0
    days = json.loads(capsys.readouterr().out)["planned_end"]["days"]
    assert main(words) == 0 and f"A test needs {days} days to detect a 20% fall in “Paid”." in capsys.readouterr().out


@pytest.mark.slow
def test_a_page_has_a_plan_only_while_no_test_runs_and_a_refresh_reuses_it(tmp_path, monkeypatch):
    def report(*logs):
        project = write_logs(tmp_path, *logs)
        return feature_reports(project, synced_store(project))[0]

    assert report({0: {"old": 1, "new": 1}}, 5).next_test is None
    first = report({0: {"old": 1, "new": 1}, 3: {"new": 1}}, 5)
    assert "A test needs" in render_report(first, SiteInfo())["features/chat/index.html"].decode()
    with (tmp_path / "requests.csv").open("a") as file:
        file.write(f"{int(first.as_of.timestamp()) + 1},late,new,chat,ok,0.5\n")
    monkeypatch.setattr(plans, "replayed", None)
    project = write_project(tmp_path, yaml.safe_load((tmp_path / "readout.yaml").read_text()))
    (second,) = feature_reports(project, synced_store(project))
    assert second.as_of > first.as_of and second.next_test == first.next_test


@pytest.mark.slow
@pytest.mark.parametrize("case", [CASES[1], CASES[6]], ids=lambda case: case.name)
def test_the_simulation_confirms_the_stated_power(case):
    _, (size,), (power,) = next(measured(case, seed=0, logs=1, tests=1000))
    assert power == pytest.approx(size.power, abs=TOLERANCE)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("READOUT_PLAN_SEEDS", "4"))))
def test_any_logs_give_a_sound_plan_or_a_reason(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(plans, "MIN_SENDERS", 1)
    monkeypatch.setattr(plans, "MIN_USERS", 1)
    logs = random_logs(seed)
    tables = {name: rows for name in ("requests", "events", "routing") if (rows := getattr(logs, name))}
    settings = {"timezone": logs.zone.key, "sources": {name: f"{name}.jsonl" for name in tables}}
    files = {f"{name}.jsonl": rows for name, rows in tables.items()}
    project = write_project(tmp_path, settings | {"features": {"chat": logs.settings}}, files)
    plan = planner(project)
    for metric in project.features["chat"].metrics:
        with suppress(UserError), warnings.catch_warnings(action="error"):
            found = plan("50%", metric)
            assert found.planned_end.users > 0 and (found.planned_end.days or 999) <= (found.open_ended.days or 999)
            assert AbTestPlan.model_validate_json(found.to_json()).metric == metric


def test_a_planned_end_is_kept_away_from_a_finished_test(tmp_path):
    splits = {0: {"old": 1}, 2: {"old": 1, "new": 1}, 5: {"new": 1}}
    project = write_logs(tmp_path, splits, 10, daily=1000, feature={"metrics": PAID})
    planned = Project(**yaml.safe_load(planner(project)().planned_end.settings)).features["chat"]
    (report,) = feature_reports(project, synced_store(project))
    assert planned.planned_from == report.tests[0].end.date()


def test_a_planned_end_leaves_an_earlier_planned_test_its_own(tmp_path):
    splits = {0: {"old": 1}, 2: {"old": 1, "new": 1}, 5: {"new": 1}, 30: {"new": 1, "newer": 1}}
    feature = {"metrics": PAID, "planned_days": 2, "planned_from": "2026-03-02"}
    found = planner(write_logs(tmp_path, splits, 10, daily=1000, feature=feature))().planned_end
    planned = Project(features={"chat": feature | yaml.safe_load(found.settings)["features"]["chat"]}).features["chat"]
    assert [planned.days_planned_for(date(2026, 3, day)) for day in (3, 31)] == [2, found.days]

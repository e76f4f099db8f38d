import shutil
from datetime import UTC, datetime

import pytest

from pipeline.cards.board import BoardTables
from pipeline.cards.report import experiment_reports
from pipeline.config.load import load_project
from pipeline.demo import flag
from pipeline.demo.board import EXPERIMENTS
from pipeline.demo.folder import example_project, stores_only_demo_data, write_demo
from pipeline.demo.traffic import STORIES
from pipeline.errors import UserError
from pipeline.spend.report import spend_report
from pipeline.traffic.aggregate import aggregate_days
from pipeline.traffic.report import feature_reports
from tests.support.projects import synced_store

pytestmark = pytest.mark.slow

END = datetime(2026, 6, 15, 9, 30, tzinfo=UTC)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return load_project(write_demo(tmp_path_factory.mktemp("demo"), END))


@pytest.fixture(scope="module")
def store(project):
    return synced_store(project)


@pytest.fixture(scope="module")
def features(project, store):
    return {report.name: report for report in feature_reports(project, store)}


def test_the_dates_end_today_and_no_row_is_in_the_future(store):
    newest = [store.timeline(table).last for table in ("requests", "events")]
    newest += [store.read(table)["time"].max() for table in ("runs", "card_events")]
    assert all(time <= END and time.date() == END.date() for time in newest)


def test_the_card_reports_find_the_true_effects(project, store):
    reports = {report.name: report for report in experiment_reports(project, BoardTables.read(store.read))}
    assert reports["new-features"].answer.better_buy == "birch-2"
    assert (reports["bug-fixes"].answer.better_buy, reports["bug-fixes"].answer.lost) == (None, ["atlas-small"])
    for name, (_, _, agents) in EXPERIMENTS.items():
        for variant, agent in agents.items():
            for key, truth in {"cost": agent.run_cost * (1 + agent.fix_rounds), "merge_rate": agent.merge_rate}.items():
                found = reports[name].metrics[key].variants[variant]
                assert found.low < truth < found.high, (name, variant, key)


@pytest.mark.parametrize(
    ("period", "variant", "action"),
    [(1, "small-model", "roll_back"), (3, "short-prompt", "ready_to_ship"), (3, "large-model", "trade_off")],
)
def test_the_feature_report_finds_the_true_effects_and_no_others(features, period, variant, action):
    results, truth = features["support-chat"].periods[period], STORIES["support-chat"].variants[variant]
    assert results.recommendations[variant].action == action
    for key, factor in {"resolved": truth.success, "escalations": truth.escalations}.items():
        found = results.metrics[key].variants[variant]
        assert found.change_low < factor - 1 < found.change_high
    assert results.metrics["revenue"].variants[variant].verdict in ("undecided", "collecting")


def test_the_broken_split_pauses_its_verdicts(features):
    (period,) = features["search-summary"].periods
    assert period.checks["assignment_ratio"].status == "fail"
    assert period.metrics["clicked"].variants["streaming"].verdict == "paused"


def test_a_copy_publishes_inside_its_own_folder_and_never_goes_stale(project):
    assert (project.publish, project.schedule) == ("site", "manual")
    assert project.features == load_project(example_project() / "readout.yaml").features


@pytest.mark.parametrize("theirs", ["readout.yaml", "data/cards.csv"])
def test_someone_elses_folder_is_left_alone(tmp_path, theirs):
    (tmp_path / theirs).parent.mkdir(exist_ok=True)
    (tmp_path / theirs).write_text("mine")
    with pytest.raises(UserError, match="not a demo's folder"):
        write_demo(tmp_path, END)
    assert [path.read_text() for path in tmp_path.rglob("*.*")] == ["mine"]


def test_writing_again_gives_the_same_data_and_keeps_the_users_edits(tmp_path):
    config = write_demo(tmp_path, END)
    config.write_text(config.read_text().replace("data/pins.csv", "mine/pins.csv"))
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    write_demo(tmp_path, END)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_only_a_store_of_nothing_but_demo_data_may_be_rebuilt(project, store):
    theirs = [project.sources["pins"][0].model_copy(update={"path": "mine/pins.csv"})]
    assert stores_only_demo_data(project)
    assert not stores_only_demo_data(project.model_copy(update={"sources": {"pins": theirs}}))
    assert not stores_only_demo_data(project.model_copy(update={"store": "elsewhere"}))


def test_the_example_project_itself_only_gains_its_data(tmp_path, monkeypatch):
    example = tmp_path.resolve() / "config"
    shutil.copytree(example_project(), example, ignore=shutil.ignore_patterns("data", ".*"))
    monkeypatch.setattr("pipeline.demo.folder.example_project", lambda: example)
    assert load_project(write_demo(example, END)).publish == "../site"
    assert (example / "data" / "cards.csv").exists()


def test_the_ramped_flag_gives_one_answer_and_labels_correct_its_judge(features):
    (test,) = features[flag.FLAG].tests
    assert test.recommendations["concise"].action == "ready_to_ship"
    sent, quality = (test.metrics[key].variants["concise"] for key in ("drafts_sent", "quality"))
    assert sent.change_low < flag.SENT_FACTOR - 1 < sent.change_high
    assert quality.change_low < flag.GOOD_DRAFTS["concise"] / flag.GOOD_DRAFTS["current"] - 1 < quality.change_high


def test_spend_finds_the_planted_regression(project, store):
    newest = spend_report(project, store, aggregate_days(project, store).spend_tables()).changes[0]
    assert (newest.feature, newest.figure, newest.node) == ("ticket-triage", "cost_per_request", "draft-reply")

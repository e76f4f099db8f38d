import json
import random
import shutil
from pathlib import Path

import polars as pl
import pytest

from pipeline.cards import report as report_module
from pipeline.cards.board import BoardTables
from pipeline.cards.metrics import MOST_FIX_REASONS, means_of
from pipeline.cards.report import experiment_reports
from pipeline.cards.statuses import unexpected_statuses
from pipeline.config.load import load_project
from pipeline.config.project import Project
from reports.models.experiment import ExperimentReport
from tests.cards.boards import Board, around, hour
from tests.support.projects import synced_store


def leaves(tree, path=()):
    if not isinstance(tree, dict):
        return {path: tree}
    return {at: leaf for key, branch in tree.items() for at, leaf in leaves(branch, (*path, key)).items()}


def test_a_board_with_every_trap_gives_the_figures_of_a_row_by_row_reference(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "rules", tmp_path / "rules")
    project = load_project(folder / "readout.yaml")
    reports = experiment_reports(project, BoardTables.read(synced_store(project).read))
    found = leaves({f"experiments/{report.name}/report.json": json.loads(report.to_json()) for report in reports})
    for path, expected in leaves(json.loads((folder / "expected.json").read_text())["files"]).items():
        assert found[path] == pytest.approx(expected), path


def test_row_order_changes_no_byte_and_a_report_reads_back_from_its_json():
    rng, board = random.Random(0), Board()
    for variant in "abc":
        for fixes in range(3):
            board.cards(variant, [rng.lognormvariate(0, 1) for _ in range(9)], merged=fixes != 1, fixes=fixes)
    text = board.report().to_json()
    for rows in board.rows.values():
        rng.shuffle(rows)
    assert board.report().to_json() == text == ExperimentReport.model_validate_json(text).to_json()


def test_the_order_of_the_values_changes_no_digit_of_a_mean():
    draws = random.Random(1)
    values = pl.DataFrame({"value": [draws.lognormvariate(0, 1) for _ in range(1_000)]})
    values = values.with_columns(experiment=pl.lit("e"), variant=pl.lit("a"), metric=pl.lit("cost"))
    assert means_of(values.lazy()) == means_of(values.reverse().lazy())


def test_variants_come_from_runs_pins_and_the_latest_weights_only():
    board = (
        Board().run("c", "ran", model="old").run("c", "ran", at=5, model="new", switched_from="x").pin("d", "pinned")
    )
    for at, variant, weight in [(0, "retired", 1), (0, "ran", 1), (1, "idle", 3)]:
        board.add("routing", time=hour(at), feature="test", variant=variant, weight=weight)
    variants = board.report().variants
    assert [(name, each.weight, each.model) for name, each in variants.items()] == [
        ("idle", 3, None),
        ("pinned", None, None),
        ("ran", None, "new"),
    ]


def test_an_experiment_exists_once_a_pin_or_a_run_names_it():
    assert Board().reports() == []
    reports = Board().pin("c", "a").run(None, None, experiment="bare").reports()
    assert [(report.name, report.as_of, len(report.cards)) for report in reports] == [
        ("bare", hour(1), 0),
        ("test", None, 1),
    ]


def test_a_split_planned_for_later_does_not_make_the_data_look_recent():
    board = Board().run("c").event("c", "moved").add("routing", time=hour(900), feature="test", variant="a", weight=1)
    assert board.report().as_of == hour(2)


def test_the_stop_rate_counts_the_outcomes_of_open_cards_too():
    board = Board()
    for status in ("failed", "gave_up", "succeeded", "not_started", "running", "timed_out", "faild"):
        board.run("open", status=status)
    rate = board.report().metrics["stop_rate"].variants["a"]
    assert (rate.value, rate.n) == (0.5, 0)
    assert unexpected_statuses(board.run(None, status="not_a_cards_run").tables().runs) == {"faild": 1}


def test_cards_are_listed_latest_first_with_pins_last_and_only_web_links():
    board = Board().pin("pinned", "a").run("early").run("late", at=5)
    board.add("cards", card_id="early", column="doing", url="javascript:alert(1)")
    board.add("cards", card_id="late", column="doing", url="HTTPS://example.com/1")
    assert [(card.card_id, card.url) for card in board.report().cards] == [
        ("late", "HTTPS://example.com/1"),
        ("early", None),
        ("pinned", None),
    ]


def test_every_pair_of_variants_with_a_kept_card_is_compared():
    report = Board().pin("p", "a").cards("d", [1]).cards("c", [1]).cards("b", [1]).report()
    assert [pair.variants for pair in report.pairs] == [["b", "c"], ["b", "d"], ["c", "d"]]
    assert report.compared == ["b", "c"]


def test_free_text_reasons_cannot_flood_the_table():
    board = Board().cards("a", [1], fixes=2)
    for number in range(100):
        board.event("c0000", "fix_requested", f"a_{number}")
    report = board.report()
    assert sum(metric.part_of == "fix_rounds" for metric in report.metrics.values()) == MOST_FIX_REASONS
    assert report.metrics["fix_rounds.conflict"].label == "Merge conflict"
    assert report.metrics["fix_rounds"].variants["a"].value == 102
    assert "commonest reasons" in report.cautions[0]


def test_one_broken_experiment_does_not_stop_the_others(monkeypatch):
    monkeypatch.setattr(report_module, "written_analysis", lambda report, _: [] if report.name == "test" else 1 / 0)
    tables, broken = Board().cards("a", around(1)).run("x", experiment="broken").tables(), []
    reports = experiment_reports(Project(), tables, lambda name, error: broken.append(name))
    assert ([report.name for report in reports], broken) == (["test"], ["broken"])


def test_weights_that_are_saved_seconds_apart_are_one_split():
    board = Board().run("c", "a").add("routing", time=hour(1), feature="test", variant="a", weight=1)
    board.add("routing", time=hour(1.001), feature="test", variant="b", weight=3)
    assert {name: each.weight for name, each in board.report().variants.items()} == {"a": 1, "b": 3}

"""A run redoes only the experiments whose rows or settings changed."""

import random

import pytest

from pipeline.cards.report import experiment_reports
from pipeline.config.project import Project
from pipeline.kinds import AnalysisInputs
from pipeline.kinds.experiments import tasks
from tests.cards.boards import Board, hour
from tests.support.projects import synced_store, write_project

NAMES = ["x", "y", "z"]


def add_a_row(board, draw):
    card, run, name, variant = f"c{draw.randrange(9)}", f"r{draw.randrange(25)}", draw.choice(NAMES), draw.choice("ab")
    at = draw.uniform(1, 9)
    if (kind := draw.randrange(8)) < 3:
        board.run(card, variant, at, run_id=run, experiment=draw.choice([name, name, None]), cost_usd=at)
    elif kind == 3:
        board.add("usage", run_id=run, model=str(at), cost_usd=at)
    elif kind == 4:
        board.event(card, draw.choice(["moved", "fix_requested"]), "merged", at)
    elif kind == 5:
        board.rows["cards"] = [row for row in board.rows["cards"] if row["card_id"] != card]
        board.add("cards", card_id=card, column=draw.choice(["done", "doing"]), title=str(at))
    elif kind == 6:
        board.rows["pins"] = [row for row in board.rows["pins"] if row["card_id"] != card]
        board.add("pins", card_id=card, experiment=name, variant=variant)
    else:
        board.add("routing", time=hour(at), feature=name, variant=variant, weight=at)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 4))])
def test_an_experiments_own_rows_give_its_report_and_their_digest_changes_whenever_it_does(seed):
    draw, board, seen = random.Random(seed), Board(), {}
    for _ in range(25):
        add_a_row(board, draw)
    for _ in range(25):
        add_a_row(board, draw)
        tables, name = board.tables(), draw.choice(NAMES)
        reports = {report.name: report.to_json() for report in experiment_reports(Project(), tables)}
        assert list(tables.digests()) == list(reports)
        for each, digest in tables.digests().items():
            assert seen.setdefault((each, digest), reports[each]) == reports[each]
        if name in reports:
            assert [report.to_json() for report in experiment_reports(Project(), tables.only([name]))] == [
                reports[name]
            ]


def test_one_new_run_or_setting_redoes_one_experiment(tmp_path):
    board = Board()
    for name in NAMES:
        board.run(name, experiment=name)

    def due(before, **settings):
        files = {f"{table}.csv": rows for table, rows in board.rows.items()}
        project = write_project(tmp_path, {"sources": {name[:-4]: name for name in files}, **settings}, files)
        store = synced_store(project)
        work = tasks(AnalysisInputs(project, store, store.fingerprint("runs")))
        results = work.run([key for key in work.keys if key not in before]).values()
        names = [report.name for result in results for report in result.reports.values()]
        return work.keys, names, [note for result in results for note in result.notes]

    keys, names, _ = due([])
    assert names == NAMES
    board.run("y", experiment="y", at=3)
    keys, names, _ = due(keys)
    assert names == ["y"]
    _, names, notes = due(keys, experiments={"z": {"owner": "QA"}, "typo": {}})
    assert names == ["z"]
    assert "'typo', and no run or pin names it" in notes[0]

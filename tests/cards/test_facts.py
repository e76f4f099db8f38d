import pytest

from tests.cards.boards import Board, hour

PRICES = {"m": {"input": 2, "output": 10}}


def test_a_card_belongs_to_its_first_run_by_time_then_id():
    board = Board().run("c", "late", at=2).run("c", "second", run_id="b").run("c", "first", run_id="a")
    assert board.card().variant == "first"


@pytest.mark.parametrize(
    ("board", "reasons"),
    [
        (Board().run("c").pin("c", "a"), []),
        (Board().run("c").run("c", switched_from="b"), ["switched_variant"]),
        (Board().run("c").run("c", "b"), ["mixed_variants"]),
        (Board().run("c").pin("c", "b"), ["mixed_variants"]),
        (Board().run("c", experiment=None, at=0.5).run("c"), ["before_test"]),
        (Board().run("c", experiment=None, at=0.5, column=None).run("c", column=None), ["before_test"]),
        (Board().run("c", experiment=None).run("c"), []),
        (Board().run("c", experiment=None, at=0.5, column="plan").run("c"), []),
        (Board().run("c", experiment="other", at=0.5).run("c"), []),
        (Board().run("c", at=-1), ["before_history"]),
        (Board().run("c", at=0), []),
        (Board().run("c", experiment=None, at=-1).pin("c", "a"), ["no_run"]),
        (Board().run("c", None), ["no_variant"]),
        (Board().run("c", None).pin("c", "a"), []),
        (
            Board().run("c", at=-1).run("c", "b", switched_from="a"),
            ["switched_variant", "mixed_variants", "before_history"],
        ),
    ],
)
def test_why_a_card_is_left_out(board, reasons):
    report = board.report()
    assert report.cards[0].left_out == reasons
    assert report.left_out.cards == bool(reasons)
    assert sum(variant.cards for variant in report.variants.values()) == (not reasons)


def test_without_history_every_card_is_left_out_and_the_report_says_what_to_add():
    board = Board().run("c")
    board.rows["card_events"].clear()
    assert board.card().left_out == ["before_history"]
    assert "`card_events`" in board.report().cautions[0]


def test_a_stated_history_start_is_read_in_the_projects_zone():
    board, start = Board().run("c", at=3), {"history_start": hour(0).date()}
    assert board.card(board=start).left_out == []
    assert board.card(board=start, timezone="America/New_York").left_out == ["before_history"]


def test_only_a_move_for_the_reason_merged_is_a_merge_and_nothing_undoes_it():
    assert Board().run("c").event("c", "moved", "merged").event("c", "moved", "reopened", at=3).card().merged
    assert not Board().run("c").event("c", "pr_merged", "merged").event("c", "moved").card().merged


def test_terminal_columns_are_fixed_words():
    report = Board().cards("a", [1], merged=False, column="wont_do").report(board={"terminal_columns": "Wont Do"})
    assert report.variants["a"].finished == 1


@pytest.mark.parametrize(
    ("second_run", "cost"),
    [
        ({"cost_usd": 2}, 3),
        ({"cost_usd": 0}, 1),
        ({}, None),
        ({"status": None}, None),
        ({"status": "queued"}, 1),
        ({"status": "not_started"}, 1),
        ({"started": False}, 1),
        ({"status": "queued", "started": True}, None),
        ({"status": "queued", "cost_usd": 2}, 3),
        ({"status": "queued", "output_tokens": 5}, None),
        ({"model": "m", "input_tokens": 10**6, "output_tokens": 10**5}, 4),
        ({"model": "unpriced", "input_tokens": 1, "output_tokens": 1}, None),
    ],
)
def test_a_cards_cost_is_known_only_if_every_started_runs_is(second_run, cost):
    assert Board().run("c", cost_usd=1).run("c", **second_run).card(prices=PRICES).cost_usd == pytest.approx(cost)


def test_a_card_whose_runs_never_started_has_no_cost():
    assert Board().run("c", status="queued").card().cost_usd is None


def test_usage_rows_replace_the_runs_own_usage_and_tokens_are_unknown_apart_from_cost():
    board = Board().run("c", run_id="r", cost_usd=99, output_tokens=99).event("c", "moved", "merged")
    board.add("usage", run_id="r", model="x", cost_usd=1, output_tokens=5).add(
        "usage", run_id="r", model="y", cost_usd=2
    )
    metrics = board.report().metrics
    assert (metrics["cost"].variants["a"].value, metrics["output_tokens"].variants["a"].value) == (3, None)


@pytest.mark.parametrize(("opened", "merged", "hours"), [([3, 5], [6, 9], 6), ([5], [4], None), ([], [4], None)])
def test_hours_run_from_the_first_opening_to_the_last_merge(opened, merged, hours):
    board = Board().run("c").event("c", "moved", "merged")
    for kind, times in {"pr_opened": opened, "pr_merged": merged}.items():
        for at in times:
            board.event("c", kind, at=at)
    assert board.report().metrics["hours_to_merge"].variants["a"].value == hours


def two_experiments_that_number_their_runs_from_one():
    return Board().run("c", run_id="1", cost_usd=1).run("d", run_id="1", experiment="other", cost_usd=50)


def test_runs_that_share_an_id_keep_their_own_costs():
    report = two_experiments_that_number_their_runs_from_one().report()
    assert (report.cards[0].cost_usd, report.cards[0].runs) == (1, 1)


def test_usage_of_a_shared_id_is_nobodys_and_the_report_says_why():
    board = two_experiments_that_number_their_runs_from_one().add("usage", run_id="1", model="m", cost_usd=7)
    assert board.card().cost_usd is None
    assert "two runs have the same id, such as '1'" in " ".join(board.report().cautions)


def test_the_estimated_part_of_a_cost_is_told_apart():
    board = Board().run("c", cost_usd=1).run("c", model="m", input_tokens=10**6, output_tokens=10**5)
    variant = board.report(prices=PRICES).variants["a"]
    assert (variant.cost_usd, variant.estimated_usd) == pytest.approx((4, 3))

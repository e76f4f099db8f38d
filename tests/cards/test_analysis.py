from tests.cards.boards import Board, around, board_of


def texts(sections):
    return {each.title: " ".join(each.paragraphs + each.points) for each in sections}


def test_it_says_what_to_do_what_is_settled_what_is_needed_and_what_was_dear():
    board = Board().cards("a", around(4)).cards("b", around(1)).cards("b", [9] * 3, merged=False)
    written = texts(board.run("switched", "b", switched_from="a", cost_usd=500).report().analysis)
    assert written["Recommendation"].startswith("Keep the experiment running")
    assert "Cost per merged card: b does better, with $4.00 for a and $1.00 for b." in written["What is settled"]
    assert "Merge rate: 100.0% for a and 87.0% for b. Needs about" in written["What is still open"]
    assert "No variant loses a clearly larger share" in written["Cards left out"]
    assert "c0040: $9.00 on b, 1 run, not merged." in written["The costliest cards"]
    assert "$500 on b, 1 run, not merged. Left out of the figures: switched variant." in written["The costliest cards"]


def test_each_pair_has_its_own_and_the_report_has_the_deciding_pairs():
    report = board_of(a=(50, 50, 9), b=(50, 50, 4), c=(50, 50, 1)).report()
    for pair in report.pairs:
        assert texts(pair.analysis)["What is settled"].startswith("Between {} and {}:".format(*pair.variants))
    assert texts(report.analysis)["What is settled"].startswith("Between b and c:")


def test_with_one_variant_it_says_how_to_get_an_answer():
    assert "at least two variants" in texts(Board().cards("a", [1]).report().analysis)["Recommendation"]

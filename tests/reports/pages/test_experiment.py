from reports.site import SiteInfo, render_report, summarise
from tests.cards.boards import Board, around, board_of


def page_of(report):
    return render_report(report, SiteInfo())[summarise(report).path].decode()


def test_the_summary_counts_left_out_cards_too():
    report = Board().cards("a", around(1, 40)).cards("b", around(3, 40)).pin("lost", "a").report()
    summary = summarise(report)
    assert (summary.size, summary.tone, summary.answer) == ("81 cards", "good", report.answer.headline)
    assert summary.ready_to_decide


def test_an_experiment_with_only_pins_has_a_page():
    page = page_of(Board().pin("one", "a").pin("two", "b").report())
    assert "2 cards left out" in page
    assert "No experiment run" in page


def test_an_unknown_cost_is_a_dash():
    page = page_of(Board().cards("a", [None]).report())
    assert "<td>—</td>" in page
    assert "$0" not in page


def test_a_card_links_only_to_the_web(experiment):
    cards = [experiment.cards[0].model_copy(update={"url": url}) for url in ("https://x.test/1", "javascript:x()")]
    page = page_of(experiment.model_copy(update={"cards": cards}))
    assert 'href="https://x.test/1"' in page
    assert "javascript:" not in page


def test_an_agents_analysis_is_text_and_marked_as_an_agents(experiment):
    page = page_of(experiment.model_copy(update={"agent_analysis": "<b>Ship it</b>"}))
    assert "Written by an agent" in page
    assert "&lt;b&gt;Ship it" in page
    assert "Written by an agent" not in page_of(experiment)


def test_the_hypothesis_owner_and_link_are_at_the_top():
    settings = {"hypothesis": "b is <cheaper>", "owner": "Platform team", "link": "https://x.test/7"}
    top = page_of(board_of(a=(5, 5, 1)).report(experiments={"test": settings})).partition('class="tabs"')[0]
    assert all(text in top for text in ("b is &lt;cheaper&gt;", "Platform team", 'href="https://x.test/7"'))


def test_it_says_what_share_of_a_cost_is_estimated():
    board = Board().run("c", cost_usd=1).run("c", model="m", input_tokens=10**6, output_tokens=10**5)
    assert "75% of the cost of a" in page_of(board.report(prices={"m": {"input": 2, "output": 10}}))
    assert "Estimated" not in page_of(board.report())


def test_the_ranges_of_too_few_cards_are_not_drawn_apart():
    assert 'class="range"' not in page_of(board_of(a=(4, 4, 9), b=(4, 4, 1)).report())
    assert 'class="range"' in page_of(board_of(a=(5, 5, 9), b=(5, 5, 1)).report())

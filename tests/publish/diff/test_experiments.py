from tests.publish.diff.reports import told


def experiment(cheaper="a", clear=False, cost=2.0, compared=("a", "b"), **more):
    return {
        "name": "models",
        "compared": list(compared),
        "answer": {"cheaper": cheaper},
        "variants": {name: {"cards": 5} for name in compared},
        "metrics": {"cost": {"unit": "usd", "clear": clear, "variants": {"b": {"value": cost}}}},
        **more,
    }


def changes(old, new):
    return told(old, new, "experiments/models")


def test_the_answer_comes_first_then_clarity_then_figures():
    assert changes(experiment(), experiment("b", True, 0.5)) == [
        ("answer", "a and b / cheaper per merged card", "a → b"),
        ("clarity", "a and b / cost", "Not clear → Clear"),
        ("figure", "cost / b", "$2.00 → $0.50 (−$1.50, −75.0%)"),
    ]


def test_the_conclusion_and_the_kind_of_clear_are_told_where_both_sides_have_them():
    def pair(state, better_buy, clarity):
        answer = {"state": state, "better_buy": better_buy}
        return [{"variants": ["a", "b"], "answer": answer, "metrics": {"cost": {"clarity": clarity}}}]

    old = experiment(pairs=pair("collecting", None, "too_few_cards"))
    new = experiment(clear=True, pairs=pair("better_buy", "a", "differs"))
    assert changes(old, new) == [
        ("answer", "a and b", "Too early to say → a is the better buy"),
        ("clarity", "a and b / cost", "Too few cards → Differs"),
    ]


def test_another_compared_pair_is_not_an_answer_that_flipped():
    assert changes(experiment("b", True, compared="bc"), experiment("a", False, compared="ab")) == [
        ("part", "", "variant added: a"),
        ("part", "", "variant gone: c"),
    ]


def test_a_new_recommendation_and_a_new_margin_are_told():
    old = experiment(merge_margin=0.1) | {"answer": {"action": "drop_losers", "lost": ["c"], "better_buy": None}}
    new = experiment(merge_margin=0.2) | {"answer": {"action": "adopt", "lost": ["c"], "better_buy": "a"}}
    assert changes(old, new) == [
        ("answer", "recommendation", "Drop a variant (c lost) → Give new cards to a"),
        ("definition", "merge margin", "10 points → 20 points"),
    ]

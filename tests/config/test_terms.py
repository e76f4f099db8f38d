import polars as pl
import pytest

from pipeline.config.terms import Formula, Term, parse_conversion, parse_formula


@pytest.mark.parametrize(
    ("text", "formula"),
    [
        ("sum(purchase)", Formula((Term("sum", "purchase"),))),
        (" P95( Call.Latency_ms ) ", Formula((Term("p95", column="latency_ms"),))),
        ("count(copy)/count(call)", Formula((Term("count", "copy"), Term("count")), "/")),
        ('sum("a - b") - sum(sign-up)', Formula((Term("sum", "a - b"), Term("sum", "sign-up")), "-")),
        ("count(order.paid)", Formula((Term("count", "order.paid"),))),
        ('sum("order".Amount)', Formula((Term("sum", "order", "number.amount"),))),
        ("p95(call.ttft_ms)", Formula((Term("p95", column="number.ttft_ms"),))),
        ("count('call')", Formula((Term("count", "call"),))),
        ("""count('say "hi"')""", Formula((Term("count", 'say "hi"'),))),
    ],
)
def test_a_formula_is_read_and_written_back(text, formula):
    assert parse_formula(text) == formula
    assert parse_formula(str(formula)) == formula


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os').getcwd()", "cannot read"),
        ("sum(a) + sum(b) + sum(c)", "two joined"),
        ("count(add to cart)", "Quote"),
        ("averg(purchase)", "Did you mean 'avg'"),
        ("sum(call)", "only be counted"),
        ("sum(call.model)", "holds text"),
        ("count(a where plan = pro)", "plan = ▶pro.*character 22.*quotes around text"),
        ("count(a where value > 1", "1▶: it stops short"),
        ("count(a where value = 'x')", "holds numbers"),
        ("count(a where plan > 'x')", "as text"),
        ("count(call where status = 'error')", "provider_error"),
        ("count(call where user_id = 'u1')", "exclude_users"),
        ("count(a where " + "not " * 900 + "b = 1)", "limit"),
    ],
)
def test_anything_else_is_refused_with_the_fix(text, message):
    with pytest.raises(ValueError, match=message):
        parse_formula(text)


ROWS = pl.DataFrame({"value": [5, 3, None, 4], "text.plan": ["Pro", "pro", "free", None], "number.new": [1, 0, 0, 1]})


@pytest.mark.parametrize(
    ("where", "matched"),
    [
        ("value >= 4 and plan = 'PRO'", [0]),
        ('value < 4 OR plan == "free"', [1, 2]),
        ("plan <> 'pro'", [2]),
        ("not value > 3", [1]),
        ("value not in (3, 4)", [0]),
        ("plan is null or value is null", [2, 3]),
        ("new = true and (plan is not null or value = 1)", [0]),
        ("value = 3 or value = 4 and new = false", [1]),
    ],
)
def test_a_condition_selects_rows_and_an_unknown_value_meets_none(where, matched):
    term = parse_conversion(f"rating where {where}")
    meets = term.where.expression(lambda comparison: pl.col(comparison.column))
    assert ROWS.with_row_index().filter(meets)["index"].to_list() == matched
    assert parse_formula(str(term)).terms == (term,)


@pytest.mark.parametrize(
    ("text", "event"),
    [("add to cart (web)", "add to cart (web)"), ("call", None), ("'call'", "call"), ("$view", "$view")],
)
def test_a_conversion_without_a_condition_is_a_name(text, event):
    assert parse_conversion(text) == Term("count", event)

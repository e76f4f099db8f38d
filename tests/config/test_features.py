import pytest
from pydantic import ValidationError

from pipeline.config.features import Feature, Metric
from pipeline.config.project import Project


@pytest.mark.parametrize("value", ["avg(a)", "median(a)", "count(a) / count(call)", "sum(a) - count(b)"])
def test_averages_and_percentiles_are_judged(value):
    assert Metric(value=value).not_judged_because is None


@pytest.mark.parametrize("value", ["sum(a) * sum(b)", "avg(a) + sum(b)", "p95(a) / count(b)"])
def test_other_values_say_why_they_are_not(value):
    assert "likely range" in Metric(value=value).not_judged_because


@pytest.mark.parametrize("margin", ["5%", " 5 % ", 0.05])
def test_a_margin_is_a_percentage_or_a_fraction(margin):
    assert Metric(value="sum(a)", guardrail=margin).guardrail == 0.05


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"value": "sum(a)", "guardrail": 5}, "with a % sign"),
        ({"value": "p95(a) - p50(a)", "guardrail": "5%"}, "cannot be a guardrail"),
        ({"value": "sum(a)", "conversion": "a"}, "either"),
        ({}, "either"),
        ({"conversion": "a", "within": 7}, "with its unit"),
        ({"conversion": "a", "after": "7d"}, "goes with `within`"),
        ({"conversion": "a", "after": "7d", "within": "1w"}, "window is empty"),
        ({"conversion": "a where b ="}, "stops short"),
        ({"value": "sum(judge)", "calibrate_with": "label"}, "avg"),
        ({"conversion": {"a": 0}}, "greater than 0"),
    ],
)
def test_a_metric_that_cannot_be_meant_is_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        Metric(**settings)


def test_the_primary_metric_is_the_marked_one_or_else_the_first_that_can_decide():
    metrics = {"slow": {"value": "p95(a)"}, "safe": {"value": "sum(a)", "guardrail": "5%"}, "won": {"conversion": "a"}}
    assert Feature(metrics=metrics).primary == "won"
    assert Feature(metrics=metrics | {"last": {"conversion": "b", "primary": True}}).primary == "last"
    with pytest.raises(ValidationError, match="only one"):
        Feature(metrics={key: {"conversion": key, "primary": True} for key in "ab"})


@pytest.mark.parametrize(
    ("value", "better"),
    [
        ("avg(call.latency_ms)", "lower"),
        ("p95(call.ttft_ms)", "lower"),
        ("sum(call.cost_usd) / count(resolved)", "lower"),
        ("sum(call.input_tokens) + sum(call.output_tokens)", "lower"),
        ("count(call where latency_ms > 5000) / count(call)", "lower"),
        ("count(call where status != 'ok')", "lower"),
        ("count(call where status = 'timeout')", "lower"),
        ("count(call where status not in ('ok', 'cancelled'))", "lower"),
        ("count(call where status = 'ok')", "higher"),
        ("count(call where latency_ms < 500) / count(call)", "higher"),
        ("sum(call.output_tokens) / sum(call.latency_ms)", "higher"),
        ("avg(call.tokens_per_second)", "higher"),
        ("sum(revenue) - sum(call.cost_usd)", "higher"),
        ("count(call)", "higher"),
        ("sum(refund)", "lower"),
        ("count(order_cancelled) / count(order)", "lower"),
        ("count(no_refund)", "higher"),
        ("count(error_fixed)", "higher"),
        ("sum(purchase) - sum(refund)", "higher"),
    ],
)
def test_less_cost_latency_and_tokens_is_better_unless_the_metric_says_otherwise(value, better):
    assert Metric(value=value).better == better
    assert Metric(value=value, better="higher").better == "higher"


def test_fewer_users_who_churn_is_better():
    conversions = ("churned", ["refund", "chargeback"], ["refund", "paid"])
    assert [Metric(conversion=each).better for each in conversions] == ["lower", "lower", "higher"]


def test_a_feature_takes_a_shared_metric_by_name_and_only_named_columns_are_kept():
    shared = {"paid": {"conversion": "paid where plan = 'pro'", "within": "7d"}, "ttft": {"value": "avg(call.ttft_ms)"}}
    features = {
        "chat": {"metrics": {"ttft": None, "paid": {"primary": True}}},
        "search": {"metrics": ["paid"]},
        "own": {"metrics": {"paid": {"value": "sum(paid)"}}},
    }
    project = Project.model_validate({"metrics": shared, "features": features})
    chat, search, own = project.features.values()
    assert chat.primary == "paid" and chat.metrics["paid"].within.days == 7
    assert search.metrics["paid"] == project.metrics["paid"] and own.metrics["paid"].within is None
    assert (project.named_columns("requests"), project.named_columns("events")) == (["number.ttft_ms"], ["text.plan"])


def test_a_window_must_fit_into_the_planned_days():
    with pytest.raises(ValueError, match="longer than the window of paid"):
        Feature(planned_days=7, metrics={"paid": {"conversion": "paid", "within": "7d"}})

import pytest

from pipeline.config.features import Metric
from pipeline.traffic.inference.wording import definition_of, label_of, unit_of


@pytest.mark.parametrize(("key", "label"), [("order_value", "Order value"), ("iOS_share", "iOS share"), ("_", "_")])
def test_labels(key, label):
    assert label_of(key) == label


@pytest.mark.parametrize(
    ("value", "unit"),
    [
        ("sum(call.cost_usd)", "usd"),
        ("p95(call.latency_ms)", "ms"),
        ("count(call.latency_ms)", "number"),
        ("sum(call.input_tokens) + sum(call.output_tokens)", "tokens"),
        ("sum(call.cost_usd) / count(copy)", "usd"),
        ("sum(call.cost_usd) / sum(call.output_tokens)", "number"),
        ("sum(purchase) - sum(call.cost_usd)", "number"),
    ],
)
def test_units(value, unit):
    assert unit_of(Metric(value=value)) == unit


def test_definitions_are_sentences_in_the_features_unit():
    assert definition_of(Metric(conversion="copy"), "run") == "The share of runs with at least one “copy” event."
    assert definition_of(Metric(value="sum(buy) - count(call)")) == (
        "The total value of “buy” events minus the number of requests, per user."
    )
    assert definition_of(Metric(value="avg(call.latency_ms)")) == "The average latency of successful requests."
    assert "“copy” (25%) and “buy” (75%)" in definition_of(Metric(conversion={"copy": 1, "buy": 3}))

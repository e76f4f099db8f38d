import pandas as pd
import pytest

from pipeline.api import spend_frames
from pipeline.errors import UserError
from tests.spend.logs import report_of, steady
from tests.spend.test_changes import during, traffic


def test_spend_by_each_key_with_unknown_as_nan():
    report = report_of(steady(14, 100, cost_usd=1.0, node="answer"), steady(14, 5, feature="search", model="ours"))
    features = spend_frames.spend(report, "feature", 7)
    assert features.loc[0, ["feature", "usd", "previous_usd"]].tolist() == ["chat", 700, 700]
    assert pd.isna(features.loc[1, "usd"])
    assert spend_frames.spend(report, "model", None).set_index("model")["usd"]["small"] == 1400
    assert spend_frames.spend(report, "node", 30)[["node", "usd"]].to_numpy().tolist() == [["answer", 1400]]
    assert spend_frames.spend(report, "day", 7)["usd"].tolist() == [100] * 7
    assert spend_frames.changes(report).empty
    for by, days in (("node", None), ("user", 7), ("feature", 8)):
        with pytest.raises(UserError):
            spend_frames.spend(report, by, days)


def test_a_row_for_each_change():
    [change] = spend_frames.changes(report_of(traffic(cost=during(20, 99, 2)))).itertuples()
    assert (change.figure, change.day, change.routing_changed) == (
        "cost_per_request",
        pd.Timestamp("2026-06-21"),
        False,
    )
    assert pd.isna(change.last_day)

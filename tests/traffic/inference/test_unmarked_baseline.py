"""With no `origin`, the advice must not turn on how the variants are spelt."""

import random

import pytest

from reports.site import SiteInfo, render_report, summarise
from tests.traffic.written import event, report_of, request, split

COPIED = {"copied": {"conversion": "copy"}}


def compared(folder, first, second, rates=(0.3, 0.3), errors=(0, 0), costs=(1, 1), earlier=()):
    rng, requests, events = random.Random(0), list(earlier), []
    for n in range(3000):
        side, hours = n % 2, n / 100
        status = "timeout" if rng.random() < errors[side] else "ok"
        requests.append(request(hours, f"u{n}", (first, second)[side], status=status, cost_usd=costs[side]))
        events += [event(hours, f"u{n}")] * (rng.random() < rates[side])
    return report_of(folder, requests, events, split(0, **{first: 1, second: 1}), metrics=COPIED)


def test_the_variant_that_served_before_the_split_is_the_baseline(tmp_path):
    earlier = [request(-5, f"e{n}", "zephyr") for n in range(100)]
    report = compared(tmp_path, "zephyr", "atlas", (0.3, 0.5), earlier=earlier)
    assert summarise(report).answer.startswith("atlas is ready to ship")
    assert (
        b"zephyr, since it was in use before the test" in render_report(report, SiteInfo())["features/chat/index.html"]
    )


@pytest.mark.parametrize("names", [("atlas", "zephyr"), ("zephyr", "atlas")])
@pytest.mark.parametrize(
    ("truth", "status", "answer"),
    [
        ({"rates": (0.3, 0.5)}, "Ready to ship", "Use {1}: “Copied” is"),
        ({"rates": (0.3, 0.5), "errors": (0, 0.1)}, "Baseline needed", "The advice depends"),
        ({"errors": (0, 0.1)}, "Baseline needed", "“Error rate” is"),
        ({}, "Keep running", "no change"),
    ],
    ids=["better", "better but failing", "failing", "alike"],
)
def test_with_no_evidence_only_advice_that_holds_either_way_is_given(tmp_path, names, truth, status, answer):
    report = compared(tmp_path, *names, **truth)
    assert summarise(report).status == status and answer.format(*names) in summarise(report).answer
    assert b"only as the first by name" in render_report(report, SiteInfo())["features/chat/index.html"]

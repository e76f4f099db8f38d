import numpy as np
import pytest

from reports.pages.feature_spikes import error_spikes


def spikes_of(rates, requests):
    counts = np.broadcast_to(requests, np.shape(rates))
    return error_spikes(dict(enumerate(np.asarray(rates).tolist())), dict(enumerate(counts.tolist())))


def test_consecutive_days_make_one_spike_and_the_costliest_comes_first():
    quiet, busy = [0.01] * 10, [0.01] * 10
    quiet[2], busy[5:7] = 0.9, [0.2, 0.4]
    first, second = spikes_of([quiet, busy], [[100], [1000]])
    assert (first.name, first.first, first.last, first.usual) == (1, 5, 6, 0.01)
    assert first.rate == pytest.approx(0.3)
    assert (second.name, second.first, second.rate) == (0, 2, 0.9)


@pytest.mark.parametrize("requests", [3, 20, 500, 1_000_000])
@pytest.mark.parametrize("usual", [0.002, 0.03, 0.4])
def test_chance_and_ordinary_drift_make_no_spike(requests, usual):
    draw = np.random.default_rng(1)
    true = np.minimum(usual * draw.lognormal(0, 0.15, (30, 90)), 1)
    assert spikes_of(draw.binomial(requests, true) / requests, requests) == []


def test_a_few_failed_requests_or_an_unmeasured_rate_make_no_spike():
    assert spikes_of([[0, 0, 0, 0, 1], [None] * 5], 4) == []


def test_a_node_that_never_failed_before_can_have_a_spike():
    assert [spike.first for spike in spikes_of([[0, 0, 0, 1, 0]], 50)] == [3]

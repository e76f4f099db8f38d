import numpy as np
import pytest

from pipeline.traffic.power.forecast import Forecast, Horizon


def forecast(shares=(0.5, 0.5), rate=0.3, growth=1.0, left=None, daily=1000):
    horizons = [
        Horizon(days, daily * days**growth, rate, (1 - rate) / rate, rate, 1000, left) for days in (1, 7, 14, 28)
    ]
    return Forecast(horizons, shares, is_share=True)


def users_needed(found, change=0.1, planned_end=True):
    days = found.days_to_detect(change, found.width(planned_end=planned_end))
    return found.users(np.array([days]))[0]


def test_it_agrees_with_the_textbook_for_two_proportions():
    textbook = 2 * (2.0537 + 0.8416) ** 2 * (0.3 * 0.7 + 0.33 * 0.67) / 0.03**2  # at the last look's alpha of 4%
    assert users_needed(forecast()) == pytest.approx(textbook, rel=0.005)
    assert users_needed(forecast(left=0.5)) == pytest.approx(
        textbook * 0.53, rel=0.01
    )  # History cannot foretell the change.
    assert users_needed(forecast((0.9, 0.1))) == pytest.approx(textbook * 0.25 / 0.09, rel=0.03)
    assert users_needed(forecast((0.25,) * 4)) > 2 * textbook


def test_returning_users_slow_a_test_down_also_beyond_the_logs():
    found = forecast(growth=0.5)
    assert found.users(np.array([4.0, 100.0])) == pytest.approx([2000, 10_000])
    assert forecast(growth=0.1).days_to_detect(0.1, found.width(planned_end=True)) is None


def test_a_huge_change_still_needs_the_users_that_any_verdict_needs():
    assert users_needed(forecast(), 2.0) == pytest.approx(200, rel=0.01)


def test_days_power_and_detectable_change_agree():
    rng = np.random.default_rng(0)
    for _ in range(10):
        share, change = rng.uniform(0.2, 0.8), rng.choice([-1, 1]) * rng.uniform(0.05, 0.2)
        found = forecast((share, 1 - share), rng.uniform(0.05, 0.7), rng.uniform(0.8, 1), daily=5000)
        width = found.width(planned_end=rng.random() < 0.5)
        days = found.days_to_detect(change, width)
        assert found.power(days, change, width) == pytest.approx(0.8, abs=0.003)
        assert found.smallest_change(days, np.sign(change), width) == pytest.approx(abs(change), rel=0.01)

"""A small seeded run of the simulation. With so few experiments, limits allow for its error."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.simulation import claims
from benchmarks.simulation.__main__ import CLAIMS
from benchmarks.simulation.experiments import run
from benchmarks.simulation.methods import DELTA, FIXED, PLAIN, READOUT, ranges_by_method
from benchmarks.simulation.populations import AVERAGE, COMMON, LOSS, RARE, RETURNING, REVENUE, creatures_of_habit
from benchmarks.simulation.tables import within
from pipeline.stats.estimates import estimate

pytestmark = pytest.mark.slow


def rates(population, weights, count, *, lift=0, looks=20):
    methods = ranges_by_method(run(np.random.default_rng(0), population, weights, count, lift, looks))
    truth = (lift * abs(population.mean), lift)
    return {name: claims.ever(ranges.missed(*truth)) for name, ranges in methods.items()}


@pytest.mark.parametrize("population", [RARE, COMMON, REVENUE, AVERAGE, RETURNING, LOSS], ids=lambda each: each.name)
def test_each_population_has_the_mean_and_the_lift_that_it_claims(population):
    large = replace(population, users=400_000, capped=0)
    values = estimate(run(np.random.default_rng(0), large, (1, 1), 2, lift=1, looks=2).moments).value[..., -1]
    assert values.mean(axis=1) == pytest.approx([large.mean, large.mean + abs(large.mean)], abs=0.1 * abs(large.mean))


def test_history_is_as_correlated_as_it_claims():
    now, _, before = creatures_of_habit(0).draw(np.random.default_rng(0), np.zeros(100_000))
    assert np.corrcoef(now, before)[0, 1] == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize("weights", [(1, 1), (9, 1, 1, 1, 1)])
@pytest.mark.parametrize("population", [RARE, COMMON, AVERAGE, RETURNING], ids=lambda each: each.name)
def test_false_verdicts_are_rare_however_often_one_looks(population, weights):
    wrong = rates(population, weights, 40)
    assert within(max(wrong[READOUT], wrong[PLAIN]), 0.05, 40)
    assert wrong[FIXED] > wrong[READOUT]


def test_the_floor_holds_on_sparse_revenue_where_the_delta_method_does_not():
    wrong = rates(REVENUE, (9, 1), 100, looks=30)
    assert wrong[READOUT] <= 0.05 < wrong[DELTA]


@pytest.mark.parametrize("lift", [-0.3, 0.1, 1])
@pytest.mark.parametrize("population", [COMMON, LOSS], ids=lambda each: each.name)
def test_ranges_hold_the_truth_at_every_look(population, lift):
    wrong = rates(population, (1, 1), 40, lift=lift)
    assert within(max(wrong[READOUT], wrong[PLAIN]), 0.05, 40)


def test_history_halves_the_users_needed():
    needed = claims.users_needed(np.random.default_rng(0), creatures_of_habit(40_000), (1, 1), 0.1, 400)
    assert needed[READOUT] <= needed[PLAIN] / 2


@pytest.mark.parametrize(("claim", "experiments"), [("sticky", 1), ("ratio-check", 4), ("segments", 3)])
def test_the_other_claims_hold(claim, experiments):
    rows = list(CLAIMS[claim].rows(0, experiments))
    assert rows
    assert all(row.holds for row in rows), rows


@pytest.mark.parametrize(
    "claim", ["accounts", "ramps", "windows", "sooner", "percentiles", "calibration", "planned-end"]
)
def test_other_designs_and_metrics_hold_too(claim):
    rows = list(CLAIMS[claim].rows(0, 40))
    assert any(row.holds for row in rows)
    assert all(row.holds is not False for row in rows), rows

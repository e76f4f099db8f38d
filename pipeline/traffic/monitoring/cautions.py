"""Ways in which the raw figures could be misread, where they apply."""

from itertools import permutations

import numpy as np

from pipeline.traffic.arrays import Array
from reports.formats import number, percent
from reports.models.monitoring import VariantFigures

_FEW_REQUESTS = 100
_COST_GAP = 1.02  # smaller gaps round to the same figure
_MIX_GAP = 0.05
_TURNS = 0.2  # the share of steps that the other line must lead for
_MOST_PAIRS = 10


def crossing_lines(values: Array, variants: list[str]) -> list[list[str]]:
    """The first few pairs of variants that take turns at the top. `values` is (times, variants)."""
    above = (values[:, :, None] > values[:, None, :]).sum(axis=0)
    take_turns = np.minimum(above, above.T) >= np.maximum(1, _TURNS * (above + above.T))
    return [[variants[first], variants[second]] for first, second in np.argwhere(np.triu(take_turns))[:_MOST_PAIRS]]


def cautions_of(figures: dict[str, VariantFigures]) -> list[str]:
    busy = {name: each for name, each in figures.items() if each.requests >= _FEW_REQUESTS}
    return [caution for caution in (_dearer_per_run(busy), _other_node_mix(busy)) if caution]


def _dearer_per_run(figures: dict[str, VariantFigures]) -> str | None:
    costs = {
        name: (each.cost_per_request, each.runs.cost_per_run)
        for name, each in figures.items()
        if each.cost_per_request and each.runs and each.runs.cost_per_run
    }
    for (name, (request, run)), (other, (other_request, other_run)) in permutations(costs.items(), 2):
        if request * _COST_GAP < other_request and run > other_run * _COST_GAP:
            return (
                f"{name} is cheaper than {other} per request ({number(request, 'usd')} against "
                f"{number(other_request, 'usd')}) but dearer per run ({number(run, 'usd')} against "
                f"{number(other_run, 'usd')}), because its runs take more requests. Judge cost per run."
            )
    return None


def _other_node_mix(figures: dict[str, VariantFigures]) -> str | None:
    gaps = []
    for node in sorted({node for each in figures.values() for node in each.nodes}):
        shares = {
            name: each.nodes[node].requests / each.requests if node in each.nodes else 0.0
            for name, each in figures.items()
        }
        low, high = min(shares, key=shares.__getitem__), max(shares, key=shares.__getitem__)
        # Three standard errors, at most, of a difference between two shares.
        chance = 1.5 * (1 / figures[low].requests + 1 / figures[high].requests) ** 0.5
        if (gap := shares[high] - shares[low]) > max(_MIX_GAP, chance):
            gaps.append((gap, node, high, percent(shares[high]), low, percent(shares[low])))
    if not gaps:
        return None
    _, node, high, high_share, low, low_share = max(gaps)
    where = f"“{node}”" if node else "no node"
    return (
        f"The variants call a different mix of nodes: {high_share} of requests on {high} go to {where}, "
        f"against {low_share} on {low}. That moves their averages, so compare node by node."
    )

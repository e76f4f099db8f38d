"""A board on which two experiments run. Times are in days before the end, so each is negative."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Agent:
    """The true figures of a variant."""

    run_cost: float  # of an average run, in dollars
    merge_rate: float
    fix_rounds: float


# For each experiment: its cards, the days that it has run, and its variants.
EXPERIMENTS = {
    "new-features": (720, 40, {"atlas-large": Agent(3.0, 0.86, 0.8), "birch-2": Agent(1.6, 0.86, 0.8)}),
    "bug-fixes": (
        180,
        24,
        {"atlas-large": Agent(1.5, 0.9, 0.5), "atlas-small": Agent(0.2, 0.45, 1.6), "birch-2": Agent(0.9, 0.85, 0.7)},
    ),
}
_AREAS = {"billing": 1.3, "search": 1.1, "accounts": 0.9, "reports": 0.7}  # how dear a run is there; 1 on average
_WORK = {
    "new-features": ["Add CSV export to", "Add bulk edit to", "Add an audit log to", "Add saved filters to"],
    "bug-fixes": ["Fix paging in", "Fix a timeout in", "Fix time zones in", "Fix a double submit in"],
}
_FIX_REASONS = {"checks_failed": 0.45, "agent_review": 0.25, "changes_requested": 0.2, "conflict": 0.1}
_HOUR = 1 / 24

Rows = dict[str, list[dict[str, Any]]]


def board_tables(rng: np.random.Generator) -> dict[str, pl.DataFrame]:
    rows: Rows = defaultdict(list)
    for experiment, (cards, days, agents) in EXPERIMENTS.items():
        for name in agents:
            rows["routing-board"].append({"time": -1.0 * days, "feature": experiment, "variant": name, "weight": 1})
        for start in np.sort(rng.uniform(-days, -_HOUR, cards)):
            _Card(rows, rng, experiment, start).work()
    return {name: pl.DataFrame(table, infer_schema_length=None) for name, table in rows.items()}


class _Card:
    """Writes one card's story, as far as it has got by the end."""

    def __init__(self, rows: Rows, rng: np.random.Generator, experiment: str, start: float) -> None:
        self.rows, self.rng, self.experiment, self.time = rows, rng, experiment, start
        self.agents = EXPERIMENTS[experiment][2]
        self.id = f"CARD-{101 + len(rows['cards'])}"
        self.variant = str(rng.choice(list(self.agents)))
        self.area = str(rng.choice(list(_AREAS)))

    def work(self) -> None:
        title = f"{self.rng.choice(_WORK[self.experiment])} {self.area}"
        self._event("created")
        self.rows["pins"].append({"card_id": self.id, "experiment": self.experiment, "variant": self.variant})
        column = self._play()
        url = f"https://board.example.com/cards/{self.id}"
        self.rows["cards"].append({"card_id": self.id, "title": title, "column": column, "url": url})

    def _play(self) -> str:
        """Returns the column where the card now stands."""
        rng, agent, mishap = self.rng, self.agents[self.variant], self.rng.random()
        if mishap < 0.015:
            return "to_do"
        if mishap < 0.03:
            self._run("failed", experiment=None, variant=None)
        elif mishap < 0.05:
            pinned, self.variant = self.variant, next(name for name in self.agents if name != self.variant)
            self._run("failed", switched_from=pinned)
        if rng.random() >= agent.merge_rate:
            for _ in range(1 + rng.poisson(0.7)):
                self._run(str(rng.choice(["failed", "gave_up", "blocked", "no_result"])))
            return "cancelled" if self._event("moved", "cancelled", hours=30) else "in_progress"
        self._run("succeeded")
        self._event("pr_opened")
        for reason in rng.choice(list(_FIX_REASONS), rng.poisson(agent.fix_rounds), p=list(_FIX_REASONS.values())):
            self._event("fix_requested", str(reason), hours=4)
            self._run("succeeded")
        self._event("pr_merged", hours=14)
        return "done" if self._event("moved", "merged") else "in_review"

    def _event(self, kind: str, reason: str | None = None, hours: float = 0) -> bool:
        self.time += hours * _HOUR * self.rng.lognormal(0, 0.6)
        if self.time < 0:
            self.rows["card-events"].append({"card_id": self.id, "time": self.time, "kind": kind, "reason": reason})
        return self.time < 0

    def _run(self, status: str, **unusual: str | None) -> None:
        size = _AREAS[self.area] * self.rng.lognormal(-0.18, 0.6)  # 1 on average
        seconds = round(600 * size * self.rng.lognormal(0, 0.3))
        start, self.time = self.time, self.time + seconds / 86_400
        if self.time >= 0:
            return
        run_id = f"run-{len(self.rows['board-runs']):04}"
        run = {"run_id": run_id, "time": start, "card_id": self.id, "column": "in_progress", "status": status}
        run |= {"experiment": self.experiment, "variant": self.variant, "model": self.variant, "switched_from": None}
        run |= {"scenario_name": "board", "label.area": self.area, "duration_seconds": seconds}
        self.rows["board-runs"].append(run | unusual)
        cost = round(self.agents[self.variant].run_cost * size, 4)
        usage = {"run_id": run_id, "model": self.variant, "cost_usd": cost, "output_tokens": round(14_000 * size)}
        self.rows["board-usage"].append(usage)

"""Small boards, written card by card."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

import polars as pl

from pipeline.cards.board import BoardTables
from pipeline.cards.report import experiment_reports
from pipeline.config.project import Project
from pipeline.store.dtypes import schema_of
from pipeline.tables import CALLS, TABLES


def hour(hours):
    return datetime(2026, 3, 1, tzinfo=UTC) + timedelta(hours=hours)


class Board:
    """Its history starts at hour 0, and its experiment is `test` unless a run says otherwise."""

    def __init__(self):
        self.rows = defaultdict(list)
        self.event("old", "created", at=0)

    def add(self, table, **row):
        self.rows[table].append(row)
        return self

    def run(self, card, variant="a", at=1, **columns):
        row = {"run_id": f"r{len(self.rows['runs']):04}", "time": hour(at), "card_id": card, "column": "doing"}
        return self.add("runs", **row | {"experiment": "test", "variant": variant, "status": "succeeded"} | columns)

    def event(self, card, kind, reason=None, at=2):
        return self.add("card_events", card_id=card, kind=kind, reason=reason, time=hour(at))

    def pin(self, card, variant):
        return self.add("pins", card_id=card, experiment="test", variant=variant)

    def cards(self, variant, costs, merged=True, column="done", fixes=0):
        for cost in costs:
            card = f"c{len(self.rows['cards']):04}"
            self.add("cards", card_id=card, column=column).run(card, variant, cost_usd=cost)
            for _ in range(fixes):
                self.event(card, "fix_requested", "conflict")
            if merged:
                self.event(card, "moved", "merged")
        return self

    def tables(self):
        return BoardTables.read(
            lambda name, columns: pl.DataFrame(self.rows[name], schema_of(TABLES[name]) | {CALLS: pl.String})[columns]
        )

    def reports(self, **settings):
        return experiment_reports(Project(**settings), self.tables())

    def report(self, **settings):
        return next(report for report in self.reports(**settings) if report.name == "test")

    def card(self, **settings):
        (card,) = self.report(**settings).cards
        return card


def around(mean, cards=20, spread=0.1):
    return [mean * (1 + spread * (-1) ** card) for card in range(cards)]


def board_of(**agents):
    """Each agent is given as its finished cards, how many of them merged, and what a card costs."""
    board = Board()
    for name, (cards, merged, cost) in agents.items():
        board.cards(name, around(cost, merged)).cards(name, around(cost, cards - merged), merged=False)
    return board

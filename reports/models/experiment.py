"""A card experiment's report."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from reports.models.base import Clarity, Model, Unit

FEWEST_CARDS = 5  # With fewer cards behind a figure, it is not compared.

CardAction = Literal["adopt", "use_either", "trade_off", "drop_losers", "keep_running", "check_data"]
AnswerState = Literal["better_buy", "no_difference", "needs_a_look", "collecting"]
ACTION_STATES: dict[CardAction, AnswerState] = {
    "adopt": "better_buy",
    "use_either": "no_difference",
    "trade_off": "needs_a_look",
    "check_data": "needs_a_look",
    "keep_running": "collecting",
    "drop_losers": "collecting",
}
CARD_ACTION_LABELS: dict[CardAction, str] = {
    "adopt": "Better buy found",
    "use_either": "No difference",
    "trade_off": "Trade-off",
    "drop_losers": "Drop a variant",
    "keep_running": "Keep running",
    "check_data": "Check the data",
}

SETTLED: tuple[Clarity, ...] = ("differs", "about_the_same")
LeftOutReason = Literal["switched_variant", "mixed_variants", "before_test", "before_history", "no_run", "no_variant"]

LEFT_OUT_LABELS: dict[LeftOutReason, str] = {
    "switched_variant": "Switched variant",
    "mixed_variants": "Mixed variants",
    "before_test": "Implemented before the test",
    "before_history": "Run before the card history",
    "no_run": "No experiment run",
    "no_variant": "No variant named",
}


def in_points(share: float) -> str:
    """Prints a gap between two merge rates, such as `10 points` or `7.5 points`."""
    points = f"{share * 100:.1f}".removesuffix(".0")
    return f"{points} point{'' if points == '1' else 's'}"


def _first_action_of(answer: dict[str, object]) -> CardAction:
    """A snapshot from version 0.1 has a state and no action."""
    return next((action for action, state in ACTION_STATES.items() if state == answer.get("state")), "keep_running")


class CardVariant(Model):
    """One variant's totals. All but `model`, `weight`, `left_out` and `handed_over` are over its kept cards."""

    model: str | None
    weight: float | None  # as saved
    cards: int
    finished: int
    merged: int
    runs: int
    cost_usd: float | None  # the known costs, merged or not
    estimated_usd: float = 0  # the part of `cost_usd` that comes from tokens and prices
    cards_without_cost: int  # finished ones
    spend_per_merge: float | None  # the spend on all finished cards, divided by merges
    unfinished: dict[str, int]  # by column; "" for a card that the board does not list
    left_out: int
    handed_over: int = 0  # cards that it began and another variant worked on


class CardEstimate(Model):
    value: float | None
    low: float | None
    high: float | None
    n: int


class CardMetric(Model):
    position: int  # in the metrics table
    label: str
    definition: str
    unit: Unit
    better: Literal["higher", "lower"]
    part_of: str | None = None  # the key of the row that this one breaks down
    clear: bool  # for the variants in the report's `compared`
    variants: dict[str, CardEstimate]


class CardContrast(Model):
    """One metric between two variants. The difference is the second's value minus the first's."""

    clarity: Clarity
    difference: float | None
    low: float | None
    high: float | None
    better: str | None = None  # the better variant, where they differ
    more_cards: int | None = None  # finished cards that each variant still needs; None if clear, or past guessing
    note: str | None = None  # beside an unsettled metric's chip: what it would take, or why more cards will not help


class CardAnswer(Model):
    """The short answer. Show `headline` and `recommendation`, then `reasons`, then `details`."""

    state: AnswerState
    action: CardAction = Field(default_factory=_first_action_of)
    better_buy: str | None  # the variant to adopt
    lost: list[str] = []  # the variants to drop, for their merge rate
    more_cards: int | None = None  # finished cards that each variant still needs, where that can be told
    cheaper: str | None  # the lowest cost per merged card so far, whatever its merge rate
    saving: float | None  # on the next cheapest
    deciding_pair: list[str] = []  # the two variants that the headline compares
    headline: str
    recommendation: str = ""  # the action, in words
    reasons: list[str] = []
    details: list[str] = []


class AnalysisSection(Model):
    """A part of the written analysis, in plain text: paragraphs, then a list."""

    title: str
    paragraphs: list[str] = []
    points: list[str] = []
    card_ids: list[str] = []  # the card that each point is about, if they are about cards
    follows_pair: bool = False  # the page shows the chosen pair's sections in place of this one


class CardPair(Model):
    variants: list[str]  # two, in name order
    answer: CardAnswer
    metrics: dict[str, CardContrast]
    analysis: list[AnalysisSection] = []


class LeftOut(Model):
    cards: int  # each counted once
    switched_variant: int
    mixed_variants: int
    before_test: int
    before_history: int
    no_run: int
    no_variant: int


class Card(Model):
    card_id: str
    title: str | None
    url: str | None  # only ever http or https
    variant: str | None
    column: str | None
    merged: bool
    runs: int
    fix_rounds: int
    cost_usd: float | None
    last_run: datetime | None
    left_out: list[LeftOutReason]


class ExperimentReport(Model):
    name: str
    hypothesis: str | None = None
    owner: str | None = None
    link: str | None = None
    merge_margin: float | None = None
    as_of: datetime | None  # the newest row; None while it has only pins
    last_run: datetime | None
    compared: list[str]  # the first two variants by name
    answer: CardAnswer  # about all variants
    cautions: list[str]  # about the data, whichever pair is shown
    variants: dict[str, CardVariant]
    metrics: dict[str, CardMetric]
    pairs: list[CardPair]  # of the variants with a kept card; the first is the compared one
    left_out: LeftOut
    cards: list[Card]  # left-out ones too; latest run first, pin-only cards last
    analysis: list[AnalysisSection]
    agent_analysis: str | None = None  # plain text from the project's `analyst` command
    agent_analysis_as_of: datetime | None = None  # of the report that the agent read

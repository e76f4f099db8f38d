"""How a decision is put, on its page and in the terminal alike."""

from reports import formats
from reports.models.decision import DecisionRecord, Rollout

ROLLOUT_LABELS: dict[Rollout, str] = {
    "live": "In use",
    "pending": "Not rolled out yet",
    "ended": "Not in use",
    "replaced": "Replaced",
    "unknown": "Recorded",
}
_ADVICE = {
    "ready_to_ship": "to ship {}",
    "adopt": "to use {}",
    "roll_back": "not to use {}",
    "keep_running": "to keep the test running",
    "drop_losers": "to drop a variant and keep the test running",
    "check_data": "to check the data first",
    "inconclusive": "to change nothing, since the test was inconclusive",
    "use_either": "to use any variant that has not lost",
    "trade_off": "to weigh a trade-off",
}


def choice_of(ship: str | None, baseline: str | None) -> str:
    return f"Ship {ship}" if ship else f"Keep {baseline or 'things as they are'}"


def on_recommendation(record: DecisionRecord) -> str:
    if record.recommended is None:
        return "Readout made no recommendation, since nothing showed that variants were assigned at random."
    stance = "goes against" if record.against_recommendation else "follows"
    return f"This {stance} the recommendation, which was {_ADVICE[record.recommended].format(record.recommended_for)}."


def saving_of(usd: float, ending: str = "s") -> str:
    """Such as "saves $380 a month". `ending` is the verb's."""
    amount = formats.rough(abs(usd), "usd")
    return f"save{ending} {amount} a month" if usd >= 0 else f"cost{ending} {amount} more a month"

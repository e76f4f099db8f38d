"""The words and tones of verdicts, guardrails, recommendations and checks."""

from reports.models.base import Clarity
from reports.models.feature import BaselineSource
from reports.models.results import Action, CheckStatus, Recommendation, Safety, Verdict
from reports.summary import Tone

VERDICT_LABELS: dict[Verdict, str] = {
    "paused": "Paused",
    "collecting": "Collecting data",
    "unavailable": "Unavailable",
    "improvement": "Better",
    "decline": "Worse",
    "higher": "Higher",
    "lower": "Lower",
    "undecided": "Undecided",
}
SAFETY_LABELS: dict[Safety, str] = {
    "safe": "Shown safe",
    "harmful": "Shown harmful",
    "unknown": "Not known yet",
    "not_measured": "Not measured",
}
CLARITY_LABELS: dict[Clarity, str] = {
    "differs": "Differs",
    "about_the_same": "About the same",
    "close_so_far": "Close so far",
    "too_few_cards": "Too few cards",
}
ACTION_LABELS: dict[Action, str] = {
    "roll_back": "Roll back",
    "ready_to_ship": "Ready to ship",
    "trade_off": "Trade-off",
    "keep_running": "Keep running",
    "inconclusive": "Inconclusive",
}
CHECK_LABELS: dict[CheckStatus, str] = {
    "fail": "Failed",
    "warn": "Warning",
    "pending": "Pending",
    "pass": "Passed",
    "skipped": "Skipped",
}
# Why a variant is the baseline, where neither `routing` nor the project file says so.
BASELINE_REASONS: dict[BaselineSource, str] = {
    "earlier": "since it was in use before the test",
    "name": "going by its name",
    "weight": "since it began with the most traffic",
    "nothing": "only as the first by name",
}

_TONED: dict[Tone, tuple[Verdict | Safety | Action | CheckStatus | Clarity, ...]] = {
    "bad": ("decline", "harmful", "roll_back", "fail"),
    "warn": ("paused", "trade_off", "warn"),
    "good": ("improvement", "safe", "ready_to_ship", "pass"),
    "waiting": ("collecting", "unknown", "keep_running", "pending", "too_few_cards", "close_so_far"),
    "plain": ("unavailable", "undecided", "skipped", "about_the_same", "not_measured", "inconclusive"),
    "firm": ("differs", "higher", "lower"),
}
TONES: dict[str, Tone] = {word: tone for tone, words in _TONED.items() for word in words}


_PLAIN_WORDS = {
    "on",
    "off",
    "true",
    "false",
    "yes",
    "no",
    "none",
    "all",
    "in",
    "out",
    "with",
    "without",
    "more",
    "less",
}


def named(variant: str) -> str:
    """For a sentence. A name that would read as part of it, as a flag's `on` or `1` would, gets quotes."""
    is_ambiguous = variant.lower() in _PLAIN_WORDS or " " in variant or variant.replace(".", "").isdigit()
    return f"“{variant}”" if is_ambiguous else variant


def advice_label(advice: Recommendation) -> str:
    """Where nothing shows which variant was in use, a loser may be that very one, and so cannot be rolled back."""
    if advice.winner and advice.action == "roll_back":
        return f"Beaten by {named(advice.winner)}"
    return ACTION_LABELS[advice.action]

"""What common words in a column's name say of it, above all which way is better."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from pipeline.compare.sheet import header_named
from pipeline.errors import UserError
from reports.formats import listed

Direction = Literal["higher", "lower"]


def _words(pattern: str) -> re.Pattern[str]:
    """Matches any of these whole words, each with any usual ending."""
    return re.compile(rf"\b({'|'.join(pattern.split())})(s|es|d|ed|led|ing|ion|ions|ation|ations|ment|ments)?\b")


_BAD = _words(
    "cost latency latencies ttft error fail failure crash timeout churn refund bounce complaint complain unsubscribe "
    "unsub escalate escalation cancel cancellation abandon chargeback defect bug retry retries hallucinate "
    "hallucination refusal refuse toxic toxicity violation delay wait downtime dropout dropoff uninstall fraud spam "
    "loss wrong incorrect perplexity wer mae mse rmse token dislike downvote reject decline dispute incident"
)
_GOOD = _words(
    "convert conversion purchase bought buy order revenue sale profit gmv paid pay signup subscribe subscription "
    "activate activation retain retention renew renewal upgrade checkout book click ctr visit engage rating score "
    "satisfaction satisfied csat nps like upvote helpful quality accuracy acc correct success successful succeed "
    "solve resolve pass complete completion accept merge win won reward precision recall f1 match ok grade"
)
_TIME = _words("time duration second sec ms minute min hour day")
# Time is bad where it is spent waiting or working. Time on a page, or in a session, may be either.
_WAITING = _words("to load response reply implement resolution handle handling build process completion run lead cycle")
# These can turn a word's meaning round, as in `error_free`, `not_paid` or `clicks_to_buy`.
_NEGATING = _words("no not non never without un")
_UNDOING = _words("free save saving avoid prevent reduce reduction fix resolve caught detect recover")
_QUALIFYING = _words("to since until after down negative bad low lost miss risk effort return")
_EARLIER = _words("pre pretest preperiod before prior previous prev past last history historic historical baseline")
_AVERAGE = _words(
    "avg average mean median p50 p90 p95 p99 aov rate ratio pct percent percentage share per latency latencies ttft "
    "rating score star grade csat nps satisfaction quality accuracy acc precision recall f1 perplexity wer mae mse rmse"
)
_AMOUNT = _words(
    "revenue sale spend spent amount price profit gmv paid pay purchase order basket cart refund donation quantity "
    "qty item unit click"
)


def _in_words(header: str) -> str:
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header)).lower()


def is_average(header: str) -> bool:
    """Whether it measures how good or slow each row was, so that more rows do not make more of it."""
    name = _in_words(header)
    return bool(_AVERAGE.search(name) or (_TIME.search(name) and _WAITING.search(name)))


def is_amount(header: str) -> bool:
    """Whether it is money or a count, of which a user may well have none."""
    return bool(_AMOUNT.search(_in_words(header))) and not is_average(header)


def direction_by_name(header: str) -> Direction | None:
    """None unless the name leaves little doubt."""
    name = _in_words(header)
    name = re.sub(r"\b(sign(?:ed)? up|thumbs? up)\b", "signup", re.sub(r"\b(timed? out|thumbs? down)\b", "fail", name))
    name = re.sub(
        r"\b(after|within|in)? ?\d+ ?(d|h|days?|hours?)\b|\bday ?\d+\b", "", name
    )  # a window, as in paid_7_days
    if _NEGATING.search(name) or _EARLIER.search(name):
        return None
    if _BAD.search(name):
        return None if _UNDOING.search(name) or _is_ratio_with_good(name) else "lower"
    if _TIME.search(name):
        return "lower" if _WAITING.search(name) and not re.search(r"\b(per|save[ds]?)\b", name) else None
    return "higher" if _GOOD.search(name) and not _QUALIFYING.search(name) else None


def _is_ratio_with_good(name: str) -> bool:
    """`tokens_per_second` and `revenue_per_token` are not costs, and `cost_per_order` is."""
    top, per, bottom = name.partition(" per ")
    return bool(per) and (not _BAD.search(top) or bool(_TIME.search(bottom)))


@dataclass(frozen=True)
class Directions:
    stated: dict[str, Direction]

    @classmethod
    def of(cls, headers: list[str], higher: Sequence[str], lower: Sequence[str]) -> Self:
        up, down = ({header_named(name, headers, "column of figures") for name in names} for names in (higher, lower))
        if both := sorted(up & down):
            raise UserError(f"--higher and --lower both name {listed(both)}. Remove one.")
        return cls({header: "higher" if header in up else "lower" for header in up | down})

    def __getitem__(self, header: str) -> Direction | None:
        return self.stated.get(header) or direction_by_name(header)

    def notes(self, headers: Sequence[str]) -> list[str]:
        """States each direction that was assumed, and each that is unknown."""
        notes = []
        for way, other in (("higher", "lower"), ("lower", "higher")):
            if names := [header for header in headers if header not in self.stated and self[header] == way]:
                notes.append(f"Going by the name, {way} is better for {listed(names)}. If not, add `--{other} COLUMN`.")
        if unknown := [header for header in headers if self[header] is None]:
            notes.append(
                f"Nothing says which way is better for {listed(unknown)}. Add `--higher COLUMN` or `--lower COLUMN`."
            )
        return notes

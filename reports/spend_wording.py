"""The sentences of the Spend report, which its page, Home and the webhook share."""

from datetime import tzinfo

from reports import formats
from reports.models.spend import (
    FIGURE_LABELS,
    FIGURE_UNITS,
    DetectedChange,
    RoutingChange,
    SpendDrivers,
    SpendReport,
    SpendTotals,
    SpendWindow,
    printed_day,
)

DRIVERS = {
    "volume": ("Volume", "more calls", "fewer calls"),
    "model_mix": ("Mix of models", "a move to dearer models", "a move to cheaper models"),
    "tokens_per_call": ("Tokens per call", "more tokens per call", "fewer tokens per call"),
    "price": ("Price per token", "a higher price per token", "a lower price per token"),
    "not_split": ("Cost per call, tokens unknown", "a higher cost per call", "a lower cost per call"),
}


def dollars(value: float | None) -> str:
    return formats.number(value, "usd")


def roughly(value: float | None) -> str:
    return formats.trimmed(formats.rough(value, "usd"))


def main_window(report: SpendReport) -> SpendWindow | None:
    """The 30 days, unless only the 7 can be compared with the days before."""
    if not report.windows:
        return None
    week, month = report.windows[:2]
    return week if month.not_compared_because and not week.not_compared_because else month


def span_of(window: SpendWindow, report: SpendReport) -> str:
    """It names its dates, since the logs may have ended long ago."""
    if window.first_day < report.first_day:
        return f"from {printed_day(report.first_day)} to {printed_day(window.last_day)}"
    return f"in the {window.days} days to {printed_day(window.last_day)}"


def against_before(window: SpendWindow) -> str:
    """Empty if the two cannot be compared."""
    if window.previous_usd is None:
        return ""
    before = f"in the {window.days} days before"
    if window.change is None or window.change >= 1:
        return f"against {dollars(window.previous_usd)} {before}"
    if abs(window.change) < 0.005:
        return f"about the same as {before}"
    return f"{abs(window.change):.0%} {'more' if window.change > 0 else 'less'} than {before}"


def at_least(totals: SpendTotals) -> str:
    """The dollars, marked as a lower bound if logs or costs are missing."""
    is_partial = totals.lacks_costs or (isinstance(totals, SpendWindow) and totals.missing_days + totals.gaps > 0)
    return ("at least " if is_partial and totals.usd is not None else "") + dollars(totals.usd)


def month_total(report: SpendReport) -> str:
    """The projection, or else the dollars so far. Calls of unknown cost are in neither."""
    month = report.month
    amount = dollars(month.usd) if month.projected_usd in (None, month.usd) else roughly(month.projected_usd)
    recent = report.windows[1] if report.windows else report.totals
    return ("at least " if recent.lacks_costs and month.usd is not None else "") + amount


def headline(report: SpendReport) -> str:
    window = main_window(report)
    if report.total_usd is None:
        return "Spend is unknown: no call has a cost, or tokens of a model that has a price."
    if not window:
        return f"Spend is {at_least(report.totals)} so far, in logs that do not yet hold a whole day."
    if window.usd is None:
        return f"Spend {span_of(window, report)} is unknown: none of those calls has a cost or a price."
    return (
        ", ".join(filter(None, [f"Spend was {at_least(window)} {span_of(window, report)}", against_before(window)]))
        + "."
    )


def main_driver(window: SpendWindow) -> str | None:
    if not window.drivers or abs(window.change if window.change is not None else 1) < 0.02:
        return None
    way = 1 if total_of(window.drivers) > 0 else -1
    name, amount = max(window.drivers, key=lambda part: way * part[1])
    if not amount:
        return None
    feature, own = max(window.drivers_by_feature.items(), key=lambda item: way * getattr(item[1], name))
    where = f", mostly in {feature}" if len(window.features) > 1 and getattr(own, name) / amount > 0.6 else ""
    return f"The main reason is {DRIVERS[name][1 if way > 0 else 2]} ({formats.change(amount, 'usd')}){where}."


def total_of(drivers: SpendDrivers) -> float:
    return float(sum(amount for _, amount in drivers))


def calls_counted(requests: int, runs: int) -> str:
    counts = [formats.count(count, noun) for count, noun in ((requests, "request"), (runs, "run")) if count]
    return formats.listed(counts) or "no calls"


def unknown_part(totals: SpendTotals) -> str | None:
    parts = [
        f"{formats.count(unknown, noun)} ({formats.percent(unknown / whole)})"
        for unknown, whole, noun in (
            (totals.unknown_requests, totals.requests, "request"),
            (totals.unknown_runs, totals.runs, "run"),
        )
        if unknown
    ]
    return f"The cost of {formats.listed(parts)} is not known, and not included." if parts else None


def estimated_part(totals: SpendTotals) -> str | None:
    if not totals.usd or not totals.estimated_usd:
        return None
    share = totals.estimated_usd / totals.usd
    part = "All" if share > 1 - 1e-9 else formats.percent(share)
    return f"{part} of the spend is estimated from tokens and prices, and may differ from the bill."


def what_happened(change: DetectedChange) -> str:
    """Without the feature's name, and starting in lower case."""
    like = formats.alike([change.before, change.after], FIGURE_UNITS[change.figure])
    was, now = (formats.number(value, like) for value in (change.before, change.after))
    figure, day = FIGURE_LABELS[change.figure], printed_day(change.day)
    if change.kind == "spike":
        until = f" and until {printed_day(change.last_day)}" if change.last_day not in (None, change.day) else ""
        return f"{figure} was {now} on {day}{until}, against a usual {was}"
    size = "" if change.figure == "error_rate" or not change.before else f" ({change.after / change.before - 1:+.0%})"
    way = ("rose" if change.worse else "fell") + (" back" if change.undoes else "")
    when = f"between {day} and {printed_day(change.gradual_until)}" if change.gradual_until else f"on {day}"
    return f"{figure} {way} from {was} to {now}{size.replace('-', formats.MINUS)} {when}"


def consequence(change: DetectedChange) -> str | None:
    """What it costs or saves. A change that only undoes another saves nothing new."""
    if change.undoes:
        return f"This ends the change of {printed_day(change.undoes)}."
    more = "more" if change.worse else "fewer"
    if change.kind == "shift" and change.last_day is None:
        errors, usd, period = change.errors_per_month, change.usd_per_month, "a month at today's traffic"
    else:
        errors, usd, period = change.errors_so_far, change.usd_so_far, "in all" if change.last_day else "so far"
    money = None if usd is None else roughly(abs(usd))
    if errors is not None:
        worth = f", worth {money}," if usd else ""
        return f"That is about {formats.rough(round(abs(errors)))} {more} failed requests{worth} {period}."
    return money and f"That is about {money} {'more' if change.worse else 'less'} {period}."


def duration(change: DetectedChange) -> str | None:
    if change.kind == "shift":
        return f"It lasted until {printed_day(change.last_day)}." if change.last_day else None
    return None if change.last_day else "It is too early to tell whether it will last."


def location(change: DetectedChange) -> str | None:
    places = [f"the {noun} {name}" for noun, name in (("node", change.node), ("model", change.model)) if name]
    return f"Most of the change is in {formats.listed(places)}." if places else None


def cause(routing: RoutingChange | None, zone: tzinfo) -> str | None:
    if routing is None:
        return None

    def split(shares: dict[str, float]) -> str:
        return formats.some((f"{name} {formats.percent(share)}" for name, share in shares.items()), 4)

    before = f" from {split(routing.before)}" if routing.before else ""
    when = formats.minute(routing.time, zone)
    return f"The likely cause is the routing change of {when},{before} to {split(routing.after)}."


def in_brief(change: DetectedChange) -> str:
    """For Home and the webhook. It starts in lower case, to follow the feature's name."""
    routed = "A routing change is the likely cause." if change.routing else None
    return " ".join(
        filter(None, [f"{what_happened(change)}.", location(change), routed, consequence(change), duration(change)])
    )

"""Checks of the logs themselves. They warn, and pause nothing."""

from collections.abc import Mapping
from datetime import timedelta

from pipeline.traffic.inference.comparisons import MOST_LACKING
from pipeline.traffic.inference.wording import length_of
from pipeline.traffic.sufficient import JUST_BEFORE, SufficientStatistics
from reports.formats import count, listed, percent
from reports.labels import named
from reports.models.results import Check

_QUIET = timedelta(days=1)
_MOST_UNMATCHED = 0.05  # of events, whose ids may match nothing
_MOST_EARLY = 0.1  # of users, who may have a request just before their exposure
_FEWEST_MATCHED = 0.1  # of the events that its metrics read, most of which may well belong to other features


def warnings_on(stats: SufficientStatistics) -> dict[str, Check]:
    return (
        {
            "requests_without_user": _without_unit(stats),
            "unrouted_traffic": _unrouted(stats),
            "unknown_costs": _unknown_costs(stats),
            "missing_events": _missing_events(stats),
            "unmatched_events": _unmatched_events(stats),
            "quiet_source": _quiet(stats),
            "before_routing": _before_routing(stats),
        }
        | _unassigned(stats)
        | _early_requests(stats)
        | _unmatched_ids(stats)
        | _accounts(stats)
    )


def _check(title: str, finding: str, advice: str | None = None, figures: Mapping[str, float] | None = None) -> Check:
    """A warning if there is something to do about it."""
    status = "warn" if advice else "pass"
    return Check(status=status, title=title, finding=finding, advice=advice, figures=dict(figures or {}))


def _without_unit(stats: SufficientStatistics) -> Check:
    noun = stats.unit if stats.unit in ("run", "account") else "user"
    title, calls = f"Requests with no {noun}", stats.calls.values()
    without = sum(each.without_unit for each in calls)
    if not without:
        return _check(title, f"No request is left out for want of a {noun}.", figures={"requests": 0})
    share = without / sum(each.requests for each in calls)
    finding = f"Results leaves out {count(without, 'request')} ({percent(share)}) with no {noun}. Monitoring has them."
    advice = f"Log `{noun}_id` on every request, or name its column under the source's `columns`."
    return _check(title, finding, advice, {"requests": without, "share": share})


def _unrouted(stats: SufficientStatistics) -> Check:
    title, routed = "Traffic outside the split", stats.period.routed
    stray = {name: calls.requests for name, calls in stats.calls.items() if calls.requests and name not in routed}
    if not stray:
        return _check(title, "Every request went to a variant of the split.", figures={"requests": 0})
    which = listed(f"{named(name)} ({count(requests, 'request')})" for name, requests in sorted(stray.items()))
    finding = f"Traffic with no weight in the split, and so no verdict: {which}."
    advice = "Check that `routing` is up to date, and spells each variant as the requests do."
    return _check(title, finding, advice, {"requests": sum(stray.values())})


def _unknown_costs(stats: SufficientStatistics) -> Check:
    title = "Unknown costs"
    if not any(calls.requests for calls in stats.calls.values()):
        return Check(status="skipped", title=title, finding="There are no requests, so cost is not measured.")
    lacking = {name: calls.lacking["cost_usd"] for name, calls in stats.calls.items() if calls.lacking.get("cost_usd")}
    if not lacking:
        return _check(title, "Every successful request has a cost.", figures={"requests": 0})
    which = listed(
        f"{percent(lacking[name] / stats.calls[name].successful)} on {named(name)}" for name in sorted(lacking)
    )
    finding = (
        f"Successful requests with no cost: {which}. "
        f"Above {percent(MOST_LACKING)}, a variant's total cost gets no verdict."
    )
    advice = "Log `cost_usd`, or log tokens and add the model under `prices`."
    return _check(title, finding, advice, {"requests": sum(lacking.values())})


def _events_read(stats: SufficientStatistics) -> list[str]:
    return sorted({event for metric in stats.feature.metrics.values() for event in metric.events})


def _missing_events(stats: SufficientStatistics) -> Check:
    title, read = "Events that never arrive", _events_read(stats)
    if not read:
        return Check(status="skipped", title=title, finding="No metric reads events.")
    missing = [event for event in read if not stats.events.get(event)]
    if not missing:
        return _check(title, "Every event that a metric reads has arrived.", figures={"events": 0})
    finding = f"No {listed((f'“{event}”' for event in missing), 'or')} event arrived in this time."
    advice = "Check that the metric spells the event as the `events` source does."
    return _check(title, finding, advice, {"events": len(missing)})


def _unmatched_events(stats: SufficientStatistics) -> Check:
    title, total = "Events that match nobody", sum(stats.events.values())
    if not total or not _events_read(stats):
        return Check(status="skipped", title=title, finding="There are no events to match.")
    share = stats.matched_events / total
    finding = f"{percent(share)} of the {count(total, 'event')} in this time belong to this test."
    advice = (
        "That is normal if most people never use this feature. "
        "Otherwise, check that requests and events use the same `user_id` and time zone."
    )
    figures = {"events": total, "matched": stats.matched_events, "share": share}
    wanted = sum(stats.events.get(name, 0) for name in _events_read(stats))
    return _check(title, finding, advice if stats.matched_events < _FEWEST_MATCHED * wanted else None, figures)


def _quiet(stats: SufficientStatistics) -> Check:
    title, end = "Quiet sources", min(stats.period.end or stats.now, stats.now)
    newest = {"request": stats.last_request, "event": stats.last_event if _events_read(stats) else None}
    newest["exposure"] = stats.last_exposure
    newest |= {f"“{event}” event": time for event, time in stats.stopped.items()}
    days = {kind: (end - time) / timedelta(days=1) for kind, time in newest.items() if time and end - time > _QUIET}
    if not days:
        return _check(title, "No source stopped while the others went on.")
    which = listed(f"no {kind} for {count(int(gap), 'day')}" for kind, gap in days.items())
    finding = f"Other data kept arriving, but there was {which}. The figures lack whatever happened in that time."
    advice = "Unless the feature was switched off, check that source's export."
    return _check(
        title, finding, advice, {f"days_without_{kind}s": gap for kind, gap in days.items() if " " not in kind}
    )


def _before_routing(stats: SufficientStatistics) -> Check:
    early = stats.requests_before_routing
    finding = f"No period holds the {count(early, 'request')} made before the feature's first split."
    none = "No request came before the feature's first split."
    return _check("Requests before the first split", finding if early else none, figures={"requests": early})


def _unassigned(stats: SufficientStatistics) -> dict[str, Check]:
    if not (requests := stats.without_variant):
        return {}
    finding = f"Results leaves out {count(requests, 'request')} with no variant, and no earlier exposure of their user."
    is_most = requests > sum(calls.requests for calls in stats.calls.values())
    advice = (
        "That is normal if few users are in the test. "
        "Otherwise, check that requests and exposures use the same `user_id` and time zone."
    )
    return {
        "unassigned_requests": _check(
            "Requests with no variant", finding, advice if is_most else None, {"requests": requests}
        )
    }


def _early_requests(stats: SufficientStatistics) -> dict[str, Check]:
    if not (users := sum(stats.early.values())):
        return {}
    share = min(users / max(stats.counted.sum(), 1), 1)
    finding = (
        f"{count(users, 'user')} ({percent(share)}) made a request in the {length_of(JUST_BEFORE)} before their first "
        "exposure. Cost, latency and errors leave those requests out."
    )
    advice = (
        "That is right if the variant had no part in them. "
        "Otherwise, log the exposure before the call that it decides, and check that both logs use one clock."
    )
    check = _check("Requests just before exposure", finding, advice if share > _MOST_EARLY else None, {"users": users})
    return {"early_requests": check}


def _unmatched_ids(stats: SufficientStatistics) -> dict[str, Check]:
    if not (events := stats.unmatched_ids):
        return {}
    finding = (
        f"The request or run that they name was not found for {count(events, 'event')}. "
        "Those with a user count for that user's latest request, and the others are left out."
    )
    advice = "Check that events and requests spell `request_id` and `run_id` alike."
    is_many = events > _MOST_UNMATCHED * sum(stats.events.values())
    return {
        "unmatched_ids": _check("Scores of unknown requests", finding, advice if is_many else None, {"events": events})
    }


def _accounts(stats: SufficientStatistics) -> dict[str, Check]:
    if not stats.unit_inferred:
        return {}
    finding = (
        "Users of one account share a variant far more often than chance allows, so ranges and checks count "
        "accounts. Figures are still per user."
    )
    return {"accounts": _check("Assigned by account", finding)}

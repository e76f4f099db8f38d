"""Where samples of the tables, each readable alone, do not seem to fit each other or the project file."""

from collections.abc import Iterator, Mapping

import polars as pl

from pipeline.config.project import Project
from pipeline.costs.prices import price_list, with_prices
from pipeline.errors import did_you_mean
from reports import formats


def doubts(project: Project, samples: Mapping[str, pl.DataFrame]) -> Iterator[str]:
    """A sample may lack what the whole has, so none of these is an error."""

    def seen(table: str, column: str) -> set[str]:
        rows = samples.get(table, pl.DataFrame())
        return set(rows[column].drop_nulls().unique().cast(pl.String)) if column in rows.columns else set()

    features, events = seen("requests", "feature"), seen("events", "name")
    for name, feature in project.features.items():
        if "requests" not in project.sources:
            yield f"The feature {name!r} has no data. Add a source of `requests`."
        elif features and name not in features:
            yield f"No sampled request has the feature {name!r}.{did_you_mean(name, features)}"
        for event in dict.fromkeys(event for metric in feature.metrics.values() for event in metric.events):
            if "events" not in project.sources:
                yield f"The metrics of {name!r} count the event {event!r}. Add a source of `events`."
            elif events and event not in events:
                near = [known for known in events if known.casefold() == event.casefold()] or events
                yield f"No sampled event is named {event!r}.{did_you_mean(event, near)}"
    if bare := sorted(features - set(project.features)):
        yield f"Add metrics under `features` to get verdicts for {_some(bare)}."
    if unrouted := sorted(features - seen("routing", "feature")):
        yield f"Without `routing`, results are observational and recommend nothing, for {_some(unrouted)}."
    elif strays := sorted(seen("requests", "variant") - seen("routing", "variant")):
        yield f"Requests have variants that `routing` never names: {_some(strays)}."
    users = seen("requests", "user_id")
    if features and events and not users & seen("events", "user_id"):
        yield "No sampled event has the `user_id` of a sampled request. Check that both sources name users alike."
    if features and with_prices(samples["requests"], price_list(project))["cost_usd"].count() == 0:
        yield "No sampled request has a known cost. Map `cost_usd`, or map the token columns and add `prices`."


def _some(names: list[str]) -> str:
    return formats.some(map(repr, names), 5)

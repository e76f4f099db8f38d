"""Where samples of the tables, each readable alone, do not seem to fit each other or the project file."""

from collections.abc import Iterator, Mapping

import polars as pl

from pipeline.config.conditions import written_name
from pipeline.config.project import Project
from pipeline.costs.prices import price_list, with_prices
from pipeline.errors import did_you_mean
from reports import formats


class _Samples:
    def __init__(self, rows: Mapping[str, pl.DataFrame]) -> None:
        self.rows = rows

    def column(self, table: str, name: str) -> pl.Series:
        """Returns the cells that have a value."""
        return self.rows.get(table, pl.DataFrame()).get_column(name, default=pl.Series(dtype=pl.String)).drop_nulls()

    def seen(self, table: str, name: str) -> set[str]:
        return set(self.column(table, name).unique().cast(pl.String))


def mismatches(project: Project, rows: Mapping[str, pl.DataFrame]) -> list[str]:
    """Returns a sentence for each. A sample may lack what the whole has, so none of them is an error."""
    samples = _Samples(rows)
    found = [*_in_settings(project, samples), *_in_routing(project, samples), *_in_ids(samples)]
    if (
        samples.seen("requests", "feature")
        and not with_prices(rows["requests"], price_list(project))["cost_usd"].count()
    ):
        found.append(
            "No sampled request has a known cost. Map `cost_usd`, or `model` and the token columns. "
            "A model with no list price needs `prices`."
        )
    return list(dict.fromkeys(found))


def _in_settings(project: Project, samples: _Samples) -> Iterator[str]:
    called, events = samples.seen("requests", "feature"), samples.seen("events", "name")
    features = called | samples.seen("exposures", "feature")
    for name, feature in project.features.items():
        if not {"requests", "exposures"} & project.sources.keys():
            yield f"The feature {name!r} has no data. Add a source of `requests` or `exposures`."
        elif features and name not in features:
            yield f"No sampled request or exposure has the feature {name!r}.{did_you_mean(name, features)}"
        for other in (other for other in feature.calls if other not in called):
            yield f"No sampled request has the feature {other!r}, which `calls` names.{did_you_mean(other, called)}"
        for event in (event for metric in feature.metrics.values() for event in metric.events):
            owner, _, column = event.rpartition(".")
            if "events" not in project.sources:
                yield f"The metrics of {name!r} count the event {event!r}. Add a source of `events`."
            elif event not in events and owner in events:
                yield f'No sampled event is named {event!r}. For a property of {owner!r}, write "{owner}".{column}.'
            elif events and event not in events:
                near = [known for known in events if known.casefold() == event.casefold()] or events
                yield f"No sampled event is named {event!r}.{did_you_mean(event, near)}"
    for table, rows in samples.rows.items():
        for name in project.named_columns(table) if len(rows) else ():
            if samples.column(table, name).is_empty():
                yield f"No sampled row of {table} has `{written_name(name)}`, which a metric reads. Map it."


def _in_routing(project: Project, samples: _Samples) -> Iterator[str]:
    requests = samples.rows.get("requests", pl.DataFrame())
    with_variant = _Samples({"requests": requests.drop_nulls("variant")} if len(requests) else {})
    tested = with_variant.seen("requests", "feature") | samples.seen("exposures", "feature")
    routed = samples.seen("routing", "feature")
    if bare := sorted(tested - set(project.features)):
        yield f"Add metrics under `features` to get verdicts for {_some(bare)}."
    if unassigned := sorted(routed & samples.seen("requests", "feature") - tested):
        yield f"No sampled request or exposure has a variant of {_some(unassigned)}. Map `variant` or `exposures`."
    variants = samples.seen("requests", "variant") | samples.seen("exposures", "variant")
    if unrouted := sorted(tested - routed):
        yield f"Without `routing`, results are observational and recommend nothing, for {_some(unrouted)}."
    elif strays := sorted(variants - samples.seen("routing", "variant")):
        yield f"The logs have variants that `routing` never names: {_some(strays)}."


def _in_ids(samples: _Samples) -> Iterator[str]:
    for one, other in (("events", "requests"), ("events", "exposures"), ("exposures", "requests")):
        ours, theirs = samples.seen(one, "user_id"), samples.seen(other, "user_id")
        if ours and samples.seen(other, "feature") and ours.isdisjoint(theirs):
            yield (
                f"No sampled {one[:-1]} has the `user_id` of a sampled {other[:-1]}. "
                "Check that both sources name users alike."
            )


def _some(names: list[str]) -> str:
    return formats.some(map(repr, names), 5)

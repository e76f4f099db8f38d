"""What to compare: the metrics, the baseline and the split, from the file and the user's choices."""

import math
import re
from dataclasses import dataclass

import polars as pl

from pipeline.compare.sheet import Sheet, header_named
from pipeline.config.features import Feature, Metric
from pipeline.config.spelling import snake_case
from pipeline.errors import UserError, did_you_mean
from pipeline.traffic.limits import LIMITS
from reports.formats import count, listed

_BASELINES = ("control", "baseline", "ctrl", "holdout", "original", "current", "old")
_BAD_THINGS = re.compile(
    r"(^|[\W_])(cost|latency|error|fail|crash|timeout|churn|refund|bounce|complaint|unsubscribe|escalat)"
)


@dataclass(frozen=True)
class Choices:
    baseline: str | None
    weights: str | None
    primary: str | None
    lower: list[str]
    higher: list[str]
    empty_is_zero: bool


@dataclass(frozen=True)
class Plan:
    feature: Feature
    events: pl.DataFrame
    weights: dict[str, float]  # empty if nothing says how users were split
    has_primary: bool
    notes: list[str]


def plan_of(sheet: Sheet, choices: Choices) -> Plan:
    variants = _variants(sheet)
    headers = list(sheet.figures)
    primary, lower, higher = (
        {header_named(name, headers, "column of figures") for name in names}
        for names in ([choices.primary] if choices.primary else [], choices.lower, choices.higher)
    )
    metrics, events, notes = {}, [], []
    for header, given in sheet.figures.items():
        values = given.fill_null(0) if choices.empty_is_zero else given
        event = header.replace('"', "'")
        is_bad = header in lower or (header not in higher and _BAD_THINGS.search(header.lower()))
        settings = {"better": "lower" if is_bad else "higher", "primary": header in primary}
        metrics[header] = Metric.model_validate(_definition(event, values) | settings)
        rows = sheet.requests.select("time", "user_id", name=pl.lit(event), value=values)
        # A zero is part of an average, but in a sum or a conversion it is no event.
        events.append(rows.drop_nulls("value") if values.has_nulls() else rows.filter(pl.col("value") != 0))
        if values.has_nulls():
            notes.append(
                f"{header} has {count(values.null_count(), 'empty cell')}, so it is averaged over the others. "
                "If empty means none, add --empty-is-zero."
            )
    weights = _weights(choices.weights, variants) if choices.weights else {}
    has_primary = bool(primary) or len(metrics) == 1
    if not weights:
        notes.append("Add --weights to check the split and get a recommendation, if users were split at random.")
    if not has_primary:
        notes.append("Add --primary COLUMN to say which figure a recommendation should rest on.")
    feature = Feature(metrics=metrics, baseline=_baseline(choices.baseline, variants), variance_reduction=False)
    return Plan(feature, pl.concat(events), weights, has_primary, notes)


def _definition(event: str, values: pl.Series) -> dict[str, object]:
    if values.has_nulls():
        return {"value": f'avg("{event}")'}
    return {"conversion": event} if values.is_in([0.0, 1.0]).all() else {"value": f'sum("{event}")'}


def _variants(sheet: Sheet) -> list[str]:
    variants = sheet.requests["variant"].unique().cast(pl.String).sort().to_list()
    if not 2 <= len(variants) <= LIMITS["variant"]:
        raise UserError(
            f"The --variant column has {count(len(variants), 'distinct value')}, and a comparison takes 2 to "
            f"{LIMITS['variant']}. Name the column that says which group each user was in."
        )
    return variants


def _variant_named(name: str, variants: list[str]) -> str:
    for variant in [name] if name in variants else variants:
        if snake_case(variant) == snake_case(name):
            return variant
    raise UserError(f"There is no variant {name!r}.{did_you_mean(name, variants)} The file has {listed(variants)}.")


def _baseline(name: str | None, variants: list[str]) -> str:
    if name is not None:
        return _variant_named(name, variants)
    return next((each for usual in _BASELINES for each in variants if snake_case(each) == usual), variants[0])


def _weights(text: str, variants: list[str]) -> dict[str, float]:
    """From `equal`, `a=90,b=10`, or a number per variant in name order: `90,10`, `90/10`, `90:10`."""
    if snake_case(text) == "equal":
        return dict.fromkeys(variants, 1.0)
    if named := re.findall(r"\s*(.+?)\s*=([^,]*)(?:,|$)", text):
        pairs = [(_variant_named(name, variants), weight) for name, weight in named]
    else:
        pairs = list(zip([*variants, ""], re.split(r"[,/:]", text), strict=False))
    try:
        weights = {name: float(weight.strip().removesuffix("%")) for name, weight in pairs}
    except ValueError:
        weights = {}
    if (
        sorted(name for name, _ in pairs) != variants
        or not weights
        or not all(0 < w < math.inf for w in weights.values())
    ):
        example = ",".join(f"{name}=1" for name in variants)
        raise UserError(f'--weights needs a positive number for each variant, as in "{example}", or the word equal.')
    return weights

"""A card experiment's page."""

from collections.abc import Sequence
from functools import partial

from reports import formats, paths
from reports.charts.axis import Axis
from reports.data_table import DataColumn, DataTable
from reports.labels import CLARITY_LABELS
from reports.models.base import Unit
from reports.models.experiment import (
    CARD_ACTION_LABELS,
    FEWEST_CARDS,
    LEFT_OUT_LABELS,
    Card,
    CardAction,
    CardMetric,
    CardPair,
    ExperimentReport,
    in_points,
)
from reports.page import Page
from reports.spreadsheet import Cell, csv_file
from reports.summary import Summary, Tone
from reports.templating import spoken

# A pair's view draws the other variants too, up to this many. Beyond it the page would grow with the cube of them.
_MOST_DRAWN = 6
_TONES: dict[CardAction, Tone] = {
    "adopt": "good",
    "use_either": "plain",
    "trade_off": "warn",
    "drop_losers": "warn",
    "keep_running": "waiting",
    "check_data": "warn",
}


def summarise(report: ExperimentReport) -> Summary:
    action = report.answer.action
    return Summary(
        kind="experiment",
        name=report.name,
        path=paths.page_of(paths.experiment_folder(report.name)),
        answer=report.answer.headline,
        as_of=report.as_of,
        status=CARD_ACTION_LABELS[action],
        tone=_TONES[action],
        size=formats.count(len(report.cards), "card"),
        last_run=report.last_run,
        ready_to_decide=action in ("adopt", "use_either", "trade_off"),
    )


def render(report: ExperimentReport, page: Page) -> dict[str, bytes]:
    metrics = {key: _as_shown(each) for key, each in sorted(report.metrics.items(), key=lambda item: item[1].position)}
    pairs = {"~".join(map(paths.slug, pair.variants)): pair for pair in report.pairs}
    deciding = [key for key, pair in pairs.items() if pair.variants == report.answer.deciding_pair]
    filters = _filters(report)
    # A metric and the rows that break it down share one axis, and their decimals.
    families = {
        key: [whole, *(part for part in metrics.values() if part.part_of == key)]
        for key, whole in metrics.items()
        if not whole.part_of
    }
    return page.render(
        "experiment.html",
        report=report,
        places={name: place for place, name in enumerate(sorted(report.variants))},
        pairs=pairs,
        first_pair=next(iter(deciding or pairs), None),
        pair_names={key: " and ".join(pair.variants) for key, pair in pairs.items()},
        drawn=partial(_drawn, report),
        metrics=metrics,
        axes={key: _axis(families[metric.part_of or key]) for key, metric in metrics.items()},
        units={key: _unit(metrics[metric.part_of or key]) for key, metric in metrics.items()},
        metrics_csv=partial(_metrics_csv, metrics),
        variants=_variants_table(report),
        unfinished=_unfinished_table(report),
        left_out=_left_out_table(report),
        estimated=_estimated(report),
        filters=filters,
        filter_names={key: f"{_filter_name(key)} ({formats.count(len(kept))})" for key, kept in filters.items()},
        cards_table=partial(_cards_table, page),
        action_chips={action: (tone, CARD_ACTION_LABELS[action]) for action, tone in _TONES.items()},
        fewest_cards=FEWEST_CARDS,
        in_points=in_points,
    )


def _as_shown(metric: CardMetric) -> CardMetric:
    """Hides the ranges of too few cards. Nothing is concluded from them, so two that lay apart would belie the chip."""
    variants = {
        name: each if each.n >= FEWEST_CARDS else each.model_copy(update={"low": None, "high": None})
        for name, each in metric.variants.items()
    }
    return metric.model_copy(update={"variants": variants})


def _drawn(report: ExperimentReport, pair: CardPair | None) -> list[str]:
    return pair.variants if pair and len(report.variants) > _MOST_DRAWN else sorted(report.variants)


def _axis(family: list[CardMetric]) -> Axis:
    ends = [end for metric in family for each in metric.variants.values() for end in (each.value, each.high)]
    return Axis.from_zero(ends, partial(formats.number, unit=family[0].unit))


def _unit(whole: CardMetric) -> formats.Alike:
    ends = [end for each in whole.variants.values() for end in (each.value, each.high)]
    return formats.alike(ends, "number" if whole.unit == "tokens" else whole.unit)  # Its label says "tokens".


def _estimated(report: ExperimentReport) -> str | None:
    """Says what share of each variant's cost is estimated, since an estimate may be set against a logged cost."""
    shares = [
        f"{formats.percent(each.estimated_usd / each.cost_usd)} of the cost of {name}"
        for name, each in sorted(report.variants.items())
        if each.estimated_usd and each.cost_usd
    ]
    return f"Estimated from tokens, at list prices or the project’s own: {formats.listed(shares)}." if shares else None


def _figures(label: str, values: Sequence[float | None], unit: Unit) -> DataColumn:
    return DataColumn(label, values, partial(formats.number, unit=formats.alike(values, unit)))


def _variants_table(report: ExperimentReport) -> DataTable:
    names = sorted(report.variants)
    variants = [report.variants[name] for name in names]

    def values_of(key: str) -> list[float | None]:
        return [report.metrics[key].variants[name].value for name in names]

    weights = sum(each.weight or 0 for each in variants)
    shares = [(each.weight or 0) / weights for each in variants] if weights else []
    columns = [
        DataColumn("Variant", names),
        _figures("Merge rate", values_of("merge_rate"), "share"),
        _figures("Cost per merged card", values_of("cost"), "usd"),
        _figures("Spend per merge", [each.spend_per_merge for each in variants], "usd"),
        _figures("Total cost", [each.cost_usd for each in variants], "usd"),
        *(
            DataColumn(name.capitalize(), [getattr(each, name) for each in variants], formats.count)
            for name in ("cards", "finished", "merged", "runs")
        ),
        _figures("Share of new cards", shares, "share"),
        DataColumn("Model", [each.model for each in variants]),
    ]
    return DataTable("variants", "Variants", "variants", _with_values(columns, always=5))


def _unfinished_table(report: ExperimentReport) -> DataTable:
    columns = sorted({column for each in report.variants.values() for column in each.unfinished})
    counts = [
        DataColumn(name, [each.unfinished.get(column, 0) for column in columns], formats.count)
        for name, each in sorted(report.variants.items())
    ]
    names = DataColumn("Column", [spoken(column) or "Not on the board" for column in columns])
    return DataTable("unfinished", "Unfinished cards", "columns", [names, *counts])


def _left_out_table(report: ExperimentReport) -> DataTable:
    counts = {label: cards for reason, label in LEFT_OUT_LABELS.items() if (cards := getattr(report.left_out, reason))}
    columns = [DataColumn("Reason", list(counts)), DataColumn("Cards", list(counts.values()), formats.count)]
    return DataTable("left-out", "Left-out cards", "reasons", columns)


def _cards_table(page: Page, cards: list[Card]) -> DataTable:
    """The cost comes second, so that a phone shows it without scrolling sideways."""
    times = [card.last_run for card in cards]
    columns = [
        DataColumn("Card", [card.title or card.card_id for card in cards], links=[card.url for card in cards]),
        _figures("Cost", [card.cost_usd for card in cards], "usd"),
        DataColumn("Variant", [card.variant for card in cards]),
        DataColumn("Status", [_status(card) for card in cards]),
        DataColumn("Runs", [card.runs for card in cards], formats.count),
        DataColumn("Fix rounds", [card.fix_rounds for card in cards], formats.count),
        DataColumn("ID", [card.card_id if card.title else None for card in cards]),
        DataColumn("Last run", [f"{time.astimezone(page.zone):%Y-%m-%d %H:%M}" if time else None for time in times]),
        DataColumn("Left out", [", ".join(map(LEFT_OUT_LABELS.__getitem__, card.left_out)) or None for card in cards]),
    ]
    return DataTable("cards", "Cards", "cards", _with_values(columns, always=6))


def _with_values(columns: list[DataColumn], always: int) -> list[DataColumn]:
    """Keeps the first columns, and of the others those that are not empty."""
    return columns[:always] + [each for each in columns[always:] if any(value is not None for value in each.values)]


def _status(card: Card) -> str | None:
    return "Merged" if card.merged else spoken(card.column) or None


def _filters(report: ExperimentReport) -> dict[str, list[Card]]:
    """Returns the cards that each filter of the Cards tab keeps."""
    filters: dict[str, list[Card]] = {"all": report.cards}
    filters |= {f"variant:{name}": [] for name in sorted(report.variants)} | {"left-out": []}
    for card in report.cards:
        filters["left-out" if card.left_out else f"variant:{card.variant}"].append(card)
    return filters


def _filter_name(key: str) -> str:
    return {"all": "All", "left-out": "Left out"}.get(key) or key.removeprefix("variant:")


def _metrics_csv(metrics: dict[str, CardMetric], pair: CardPair | None, names: list[str]) -> bytes:
    """A metric has a row for each variant that is drawn, and one for the pair's difference."""
    rows: list[tuple[Cell, ...]] = []
    for key, metric in metrics.items():
        label = f"{metrics[metric.part_of].label}: {metric.label}" if metric.part_of else metric.label
        for name in names:
            each = metric.variants[name]
            rows.append((label, metric.unit, name, each.value, each.low, each.high, each.n, None))
        if pair and (gap := pair.metrics[key]).difference is not None:
            name = " minus ".join(reversed(pair.variants))
            rows.append(
                (label, metric.unit, name, gap.difference, gap.low, gap.high, None, CLARITY_LABELS[gap.clarity])
            )
    return csv_file(("metric", "unit", "variant", "value", "low", "high", "cards", "result"), rows)

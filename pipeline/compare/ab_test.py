"""An A/B test's report from a file with a row per user."""

import math
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from pipeline.compare.covariate import history_of, read_covariate
from pipeline.compare.directions import Directions
from pipeline.compare.options import CompareOptions, CompareOutcome
from pipeline.compare.sheet import Sheet, header_named
from pipeline.compare.user_figures import UserFigure, user_figures
from pipeline.compare.variants import baseline_of, variant_named, variants_of
from pipeline.config.features import FileFeature, Metric
from pipeline.config.project import Project
from pipeline.config.spelling import snake_case
from pipeline.errors import UserError
from pipeline.ingest.sync import sync_table
from pipeline.store.store import Store
from pipeline.traffic.limits import LIMITS
from pipeline.traffic.report import feature_reports
from reports.labels import BASELINE_REASONS, VERDICT_LABELS
from reports.models.feature import FeatureReport
from reports.models.results import Comparison


def compare_users(name: str, sheet: Sheet, options: CompareOptions) -> CompareOutcome:
    variants, notes = variants_of(sheet, LIMITS["variant"]), list(sheet.notes)
    baseline = baseline_of(variants, options, notes)
    adjust_for = options.adjust_for and header_named(options.adjust_for, list(sheet.figures), "column of figures")
    if adjust_for and not options.weights:
        raise UserError("--adjust-for is for users who were split at random. Say in what shares with --weights.")
    if adjust_for:
        notes.append(f"Changes are adjusted for {adjust_for}, which is taken to be known before users were split.")
    outcomes = [header for header in sheet.figures if header != adjust_for]
    figures = user_figures(sheet, outcomes, notes, empty_is_zero=options.empty_is_zero)
    if not figures:
        raise UserError(f"{adjust_for} is the only column of figures, so there is nothing to compare.")
    directions = Directions.of(list(figures), options.higher, options.lower)
    primary = options.primary and header_named(options.primary, list(figures), "column of figures")
    if options.fail_if_worse and not any(directions[header] for header in ([primary] if primary else figures)):
        raise UserError("--fail-if-worse needs to know which way is worse. Add --higher COLUMN or --lower COLUMN.")
    weights = _weights(options.weights, variants) if options.weights else {}
    has_primary = bool(primary) or len(figures) == 1
    notes += directions.notes(list(figures))
    if options.final:
        notes.append("This is taken to be the only look at the results, at an end that was planned beforehand.")
    if not weights:
        notes.append("If users were split at random, add `--weights` to check the split and get a recommendation.")
    if not has_primary:
        notes.append("Add `--primary COLUMN` to say which metric a recommendation should rest on.")
    metrics = {
        header: Metric.model_validate(
            _definition(header, figure) | {"better": directions[header] or "higher", "primary": header == primary}
        )
        for header, figure in figures.items()
    }
    feature = FileFeature(
        file=options.file,
        metrics=metrics,
        baseline=baseline,
        variance_reduction=bool(adjust_for),
        adjusted_for=adjust_for,
        final=options.final,
        undirected=frozenset(header for header in figures if directions[header] is None),
        has_primary=has_primary,
        notes=notes,
    )
    tables = _tables(name, sheet, figures, weights)
    if adjust_for:
        covariate = read_covariate(sheet, adjust_for)
        history = (
            history_of(covariate, is_conversion=metric.formula is None).with_columns(name=pl.lit(_event_name(header)))
            for header, metric in metrics.items()
        )
        tables["events"] = pl.concat([tables["events"], *history], how="diagonal")
    report = _run_engine(name, feature, tables)
    report.undated = not sheet.is_dated
    results = report.latest
    if reason := BASELINE_REASONS.get(results.baseline_from):
        report.notes.append(f"The baseline is {results.baseline}, {reason}. If it is not, add `--baseline VARIANT`.")
    regressions = _regressions(report)
    if options.fail_if_worse and not regressions:
        _refuse_unjudged(report)
    return CompareOutcome(report, regressions)


def _event_name(header: str) -> str:
    return header.replace('"', "'")


def _definition(header: str, figure: UserFigure) -> dict[str, object]:
    event = f'"{_event_name(header)}"'
    return {"conversion": event} if figure.kind == "conversion" else {"value": f"{figure.kind}({event})"}


def _tables(
    name: str, sheet: Sheet, figures: dict[str, UserFigure], weights: dict[str, float]
) -> dict[str, pl.DataFrame]:
    """The file as the logs that would have given it: a request per row, and an event per cell."""
    rows = sheet.rows.drop("line").rename({"unit": "user_id"})
    events = (
        rows.select("time", "user_id", name=pl.lit(_event_name(header)), value=figure.values).drop_nulls("value")
        for header, figure in figures.items()
    )
    tables = {"requests": rows.with_columns(feature=pl.lit(name)), "events": pl.concat(events)}
    if weights:
        split = pl.DataFrame({"variant": list(weights), "weight": list(weights.values()), "feature": name})
        start = rows.select(pl.min("time"))
        tables["routing"] = split.join(start, how="cross")
    return tables


def _run_engine(name: str, feature: FileFeature, tables: dict[str, pl.DataFrame]) -> FeatureReport:
    with TemporaryDirectory(prefix="readout-") as scratch:
        sources = {table: str(Path(scratch, f"{table}.parquet")) for table in tables}
        settings = {"store": str(Path(scratch, "store")), "sources": sources, "features": {name: feature}}
        project = Project.model_validate(settings)
        store = Store.open(project)
        for table, rows in tables.items():
            rows.write_parquet(sources[table])
            if failure := sync_table(project, store, table).failure:
                raise UserError(failure)
        (report,) = feature_reports(project, store)
    return report


def _deciding(report: FeatureReport) -> list[tuple[str, str, Comparison]]:
    """Each variant's comparison in the primary metric, or in every metric if none is primary."""
    return [
        (variant, key, found.matured or found)
        for key, metric in report.latest.metrics.items()
        for variant, found in metric.variants.items()
        if report.primary in (key, None) and isinstance(found, Comparison)
    ]


def _regressions(report: FeatureReport) -> list[str]:
    return [f"{variant} in {key}" for variant, key, found in _deciding(report) if found.verdict == "decline"]


def _refuse_unjudged(report: FeatureReport) -> None:
    """A variant that got no verdict must not pass for one that is no worse."""
    found = _deciding(report)
    judged = {variant for variant, _, each in found if each.is_confirmed or each.verdict == "undecided"}
    for variant, key, each in found:
        if variant not in judged:
            why = each.reason or f"{VERDICT_LABELS[each.verdict]}."
            raise UserError(f"--fail-if-worse needs a verdict, and {variant} has none in {key}. {why}")


def _weights(text: str, variants: list[str]) -> dict[str, float]:
    """From `equal`, `a=90,b=10`, or a number per variant in name order: `90,10`, `90/10`, `90:10`."""
    if snake_case(text) == "equal":
        return dict.fromkeys(variants, 1.0)
    if named := re.findall(r"\s*(.+?)\s*=([^,]*)(?:,|$)", text):
        pairs = [(variant_named(name, variants), weight) for name, weight in named]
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

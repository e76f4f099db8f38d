"""What a cohort can be grouped, filtered and measured by."""

from collections.abc import Iterator

import polars as pl

from pipeline.dashboards.cohort import Selection
from pipeline.dashboards.grammar import RUN_COLUMN_UNITS, Measure, Source
from pipeline.dashboards.keys import Keys
from pipeline.dashboards.query import group_order
from pipeline.dashboards.refusals import MAX_VALUES
from pipeline.dashboards.runs import OWN_COLUMNS, PREFIXES, by_row, own_texts
from reports.models.base import Model
from reports.models.dashboard import Grain


class DimensionValue(Model):
    value: str
    observation_count: int


class Dimension(Model):
    key: str
    rows_with_value: int
    distinct_count: int
    values: list[DimensionValue]  # the commonest, in group order


class MeasureField(Model):
    source: Source
    key: str
    score_unit: str
    rows_with_value: int


class FieldList(Model):
    grain: Grain
    run_count: int
    total_run_count: int  # in the cohort or not
    observation_count: int
    missing_run_ids: list[str]
    dimensions: list[Dimension]
    measures: list[MeasureField]


def list_fields(selection: Selection, grain: Grain) -> FieldList:
    keys = Keys(selection, grain)
    per_run = keys.rows.run.filter(keys.chosen).rename("row").value_counts(name="count")
    rows_of_run = by_row(per_run, "count", len(keys.runs)).fill_null(0)
    return FieldList(
        grain=grain,
        run_count=selection.size,
        total_run_count=len(keys.runs),
        observation_count=int(keys.chosen.sum()),
        missing_run_ids=selection.missing_run_ids,
        dimensions=sorted(_dimensions(keys, rows_of_run), key=lambda dimension: dimension.key),
        measures=list(_measures(keys, rows_of_run)) if selection.size else [],
    )


def _dimensions(keys: Keys, rows_of_run: pl.Series) -> Iterator[Dimension]:
    runs, rows, once = keys.runs, keys.rows, keys.chosen.cast(pl.UInt32)
    for key in OWN_COLUMNS:
        yield from _described("", runs.column(key).to_frame("text").with_columns(name=pl.lit(key)), rows_of_run)
    for key in rows.own_keys:
        yield from _described("", rows.dimension(key).to_frame("text").with_columns(name=pl.lit(key)), once)
    for prefix in PREFIXES:
        cells = runs.cells(prefix)
        yield from _described(f"{prefix}.", cells, rows_of_run.gather(cells["row"]))
    if rows.grain == "keyed":
        cells = rows.key_cells()
        yield from _described("key.", cells, once.gather(cells["row"]))


def _described(prefix: str, cells: pl.DataFrame, counts: pl.Series) -> Iterator[Dimension]:
    """`cells` has a name and a text, and `counts` says how many rows each of them stands for."""
    counted = cells.lazy().with_columns(count=counts).filter(pl.col("count") > 0, pl.col("text").is_not_null())
    values = counted.group_by("name", "text").agg(pl.col("count").sum()).collect()
    is_text = isinstance(values["text"].dtype, pl.String | pl.Categorical)
    values = values.cast({"text": pl.String}) if is_text else values
    for (name,), part in values.partition_by("name", as_dict=True).items():
        common = part.top_k(MAX_VALUES, by=["count", "text"], reverse=[False, True])
        common = common.select(text=own_texts(common["text"]), count="count").sort(group_order("text"), nulls_last=True)
        yield Dimension(
            key=f"{prefix}{name}",
            rows_with_value=int((part.filter(pl.col("text") != "") if is_text else part)["count"].sum()),
            distinct_count=len(part),
            values=[DimensionValue(value=text, observation_count=count) for text, count in common.iter_rows()],
        )


def _measures(keys: Keys, rows_of_run: pl.Series) -> Iterator[MeasureField]:
    scores = keys.rows.scores()
    scores = scores.filter(keys.chosen.gather(scores["row"]) & scores["value"].is_not_nan())
    filled = dict(scores["metric"].value_counts().iter_rows())
    for metric in keys.metrics():
        unit = keys.unit(Measure("metric", metric, "mean"))
        yield MeasureField(source="metric", key=metric, score_unit=unit, rows_with_value=filled.get(metric, 0))
    for key, unit in RUN_COLUMN_UNITS.items():
        count = int(rows_of_run.filter(keys.runs.column(key).is_not_null()).sum())
        yield MeasureField(source="run_column", key=key, score_unit=unit, rows_with_value=count)

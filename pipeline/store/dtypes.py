"""The Polars types of the input tables, between ingest, the store and the analyses."""

import polars as pl

from pipeline.tables import Kind, Table

TIME = pl.Datetime("us", "UTC")

DTYPES: dict[Kind, pl.DataType] = {
    "time": TIME,
    "id": pl.String(),
    "text": pl.String(),
    "name": pl.Categorical(),
    "word": pl.Categorical(),
    "amount": pl.Float64(),
    "number": pl.Float64(),
    "count": pl.Int64(),
    "flag": pl.Boolean(),
}


def schema_of(table: Table) -> pl.Schema:
    return pl.Schema({name: DTYPES[kind] for name, kind in table.columns.items()})

"""The columns that runs bring of their own."""

import polars as pl

from pipeline.ingest.run_details import NESTED, run_details
from pipeline.ingest.values.texts import as_text, tidy
from pipeline.ingest.values.typed import CellProblem, Notation, Typed
from pipeline.tables import TABLES


def with_run_details(rows: pl.DataFrame, cells: dict[str, pl.Series], notation: Notation) -> tuple[pl.DataFrame, Typed]:
    """A run's knobs, labels, lineage, agents and metrics, in the columns in which they are stored."""
    own = list(TABLES["runs"].columns)
    details = {name: values for name, values in cells.items() if name not in own} | rows.drop(own).to_dict()
    for name, values in details.items():
        if not (values.dtype.is_numeric() or values.dtype.is_nested() or values.dtype == pl.Boolean):
            details[name] = tidy(as_text(values))
    objects = [name for name, values in details.items() if name not in NESTED and holds_objects(values)]
    decimal_comma = notation.decimal == "comma" or (notation.decimal is None and notation.points_may_group)
    raw = pl.DataFrame({"run_id": rows["run_id"], **dict(sorted(details.items()))})
    stored, reasons = run_details(raw, json_columns=objects, decimal_comma=decimal_comma)
    found = [CellProblem(reasons.eq_missing(reason), reason) for reason in reasons.drop_nulls().unique()]
    return rows.select(own).hstack(stored), Typed(reasons, found)


def holds_objects(values: pl.Series) -> bool:
    if values.dtype != pl.String or not values.str.starts_with("{").any():
        return values.dtype.is_nested()
    return values.str.json_path_match("$").count() == values.count()

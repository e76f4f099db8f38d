"""Raw cells to the typed rows of a table. Every source's rows come through here."""

import json
from collections.abc import Callable
from functools import partial

import polars as pl

from pipeline.config.project import Project
from pipeline.config.sources import ROW_NUMBER, Source
from pipeline.errors import UserError
from pipeline.ingest import limits
from pipeline.ingest.batch import Batch, Chunk, rejections
from pipeline.ingest.mapping import Mapping, find, spelling, unpivoted
from pipeline.ingest.records import frame_of
from pipeline.ingest.values.columns import EVENT_VALUE, METRIC, type_column, type_scores
from pipeline.ingest.values.numbers import note_decimals
from pipeline.ingest.values.runs import holds_objects, with_run_details
from pipeline.ingest.values.texts import as_text, replace_words
from pipeline.ingest.values.typed import AmbiguousCellError, Notation, Problem, Typed
from pipeline.store.dtypes import schema_of
from pipeline.tables import SEGMENT, Table

DEFAULTS = {"requests": {"attempt": "1", "status": "ok"}}
_MOST_BAD_CELLS = 20


def conform(
    cells: pl.DataFrame | Chunk, table: Table, source: Source, project: Project, *, rows_before: int = 0
) -> Batch:
    """Apply a source's mapping, type each column, and set aside the rows that cannot be read.

    A column may have any type. `rows_before` is how many rows of the same source came before these.
    """
    chunk = cells if isinstance(cells, Chunk) else Chunk(cells, fixed_header=True)
    return Conformer(Mapping(table, source), project).conform(chunk, rows_before)


class Conformer:
    """Conforms the chunks of one file, and remembers what they show of its notation."""

    def __init__(self, mapping: Mapping, project: Project) -> None:
        self.mapping, self.table, source = mapping, mapping.table, mapping.source
        self.notation = Notation(source.timezone or project.timezone, source.date_order, source.decimal)

    def conform(self, chunk: Chunk, rows_before: int = 0) -> Batch:
        lines = chunk.numbered(rows_before)
        cells = self._our_cells(chunk, lines, rows_before)
        if not rows_before and not chunk.mapped and (len(lines) or chunk.fixed_header):
            self.mapping.check_found(set(cells), chunk.header or chunk.cells.columns, fixed_header=chunk.fixed_header)
        self.notation.points_may_group = chunk.points_may_group
        knew_of_commas = "comma" in self.notation.shown_decimals
        typed = self._typed(cells, lines)
        if "comma" in self.notation.shown_decimals and not knew_of_commas:
            typed = self._typed(cells, lines)  # an earlier column's 1.234 may now read otherwise
        rows = pl.DataFrame({name: column.values for name, column in typed.items()})
        if self.table.name == "runs":
            rows, typed[""] = with_run_details(rows, cells, self.notation)
        rows = rows.with_columns(lines)
        rows, rejected, bad_cells = _set_aside(rows, typed, cells)
        if self.mapping.source.unpivot:
            rows = _unpivot(rows, self.mapping.source.unpivot)
        if rejected.height and _ends_with_totals(chunk):
            rejected = rejected.filter(pl.col("line") != lines[-1])
        if chunk.rejected.height:
            rejected = pl.concat([chunk.rejected, rejected]).sort("line", maintain_order=True)
        return Batch(rows, rejected, chunk.rows_read, bad_cells=bad_cells)

    def _our_cells(self, chunk: Chunk, lines: pl.Series, rows_before: int) -> dict[str, pl.Series]:
        header = chunk.cells.columns
        origins = dict(zip(header, header, strict=True)) if chunk.mapped else self.mapping.origins(header)
        origins |= {unpivoted(name): name for name in self.mapping.source.unpivot}
        cells = {}
        for ours, theirs in origins.items():
            if theirs == ROW_NUMBER:
                # Rows that the reader set aside keep their numbers, so two tables of one file agree.
                skipped = chunk.rejected["line"].sort().search_sorted(lines)
                cells[ours] = pl.int_range(len(lines), eager=True) + skipped + rows_before + 1
            elif (found := find(chunk.cells, theirs)) is not None:
                cells[ours] = found
        if "segment" in cells:
            cells = _segments(cells.pop("segment")) | cells
        if sum(name.startswith(SEGMENT) for name in cells) > limits.SEGMENTS:
            raise UserError(f"it has more than {limits.SEGMENTS} `segment.*` columns, which is the limit.")
        for ours, words in self.mapping.values.items():
            if ours in cells or ("" in words and ours in self.mapping.renamed):
                cells[ours] = replace_words(cells.get(ours, _empty(pl.String(), len(lines))), words)
        for ours, given in self.mapping.constants.items():
            if self.table.name == "runs" and ours not in self.table.columns and given is not None:
                cells[ours] = as_text(cells.get(ours, _empty(pl.String(), len(lines)))).fill_null(given)
        return cells

    def _typed(self, cells: dict[str, pl.Series], lines: pl.Series) -> dict[str, Typed]:
        schema = schema_of(self.table)
        segments = sorted(name for name in {*cells, *self.mapping.constants} if name.startswith(SEGMENT))
        typed = {}
        for name in [*schema, *segments]:
            if name in cells:
                scale = self.mapping.scale.get(name, 1)
                convert = partial(type_column, cells[name], self.table, name, self.notation, scale)
                column = self._settled(convert, name, cells, lines)
            else:
                column = Typed(_empty(schema.get(name, pl.Categorical()), len(lines)))
            typed[name] = self._filled(name, column)
        metrics = [name for name in cells if name.startswith("metric.") and not holds_objects(cells[name])]
        for name in [*metrics, *map(unpivoted, self.mapping.source.unpivot)]:
            given = cells.get(name, _empty(pl.Float64(), len(lines)))
            convert = partial(type_scores, given, METRIC if name in metrics else EVENT_VALUE, self.notation)
            typed[name] = self._settled(convert, name, cells, lines)
        return typed

    def _settled(self, convert: Callable[[], Typed], name: str, cells: dict[str, pl.Series], lines: pl.Series) -> Typed:
        """When a column leaves a number in doubt, the file's other numbers may settle it."""
        try:
            return convert()
        except AmbiguousCellError:
            for other, values in cells.items():
                if self.table.columns.get(other) in ("amount", "number") or other.startswith(
                    (unpivoted(""), "metric.")
                ):
                    note_decimals(values, self.notation)
        try:
            return convert()
        except AmbiguousCellError as error:
            raise UserError(f"line {lines[error.row]}: `{name.removeprefix(unpivoted(''))}` {error}") from None

    def _filled(self, name: str, column: Typed) -> Typed:
        """With the source's constant or our default in the empty cells. A required cell cannot stay empty."""
        values = column.values
        if not values.has_nulls():
            return column
        given = self.mapping.constants.get(name) or DEFAULTS.get(self.table.name, {}).get(name)
        if given is not None:
            values = values.fill_null(self._constant(name, given))
        if name in self.table.required and name not in self.mapping.unpivoted and values.has_nulls():
            return Typed(values, [*column.problems, Problem(values.is_null(), "is empty")])
        return Typed(values, column.problems)

    def _constant(self, name: str, given: str) -> pl.Series:
        try:
            typed = type_column(
                pl.Series([given]), self.table, name, Notation(self.notation.timezone, self.notation.date_order)
            )
        except AmbiguousCellError as error:
            raise UserError(f"the constant `{name}` {error}") from None
        if typed.problems:
            raise UserError(f"the constant `{name}` {typed.problems[0].reason}.")
        return typed.values


def _empty(dtype: pl.DataType, count: int) -> pl.Series:
    return pl.repeat(None, count, dtype=dtype, eager=True)


def _ends_with_totals(chunk: Chunk) -> bool:
    label = str(chunk.cells[-1, 0]) if chunk.fixed_header and chunk.cells.dtypes[0] == pl.String else ""
    return spelling(label).rstrip(":") in ("total", "totals", "grand_total", "sum")


def _segments(nested: pl.Series) -> dict[str, pl.Series]:
    """`{"segment": {"plan": "pro"}}` as the column `segment.plan`. A `segment` that is plain text is not ours."""
    text = as_text(nested)
    objects = text.filter(text.str.starts_with("{")).unique().str.json_path_match("$").drop_nulls()
    keys = frame_of([dict.fromkeys(json.loads(found)) for found in objects]).columns
    held = text.to_frame("segment")
    found = {SEGMENT + spelling(key): find(held, SEGMENT + key) for key in keys[: limits.SEGMENTS + 1]}
    return {name: values for name, values in found.items() if values is not None}


def _set_aside(
    rows: pl.DataFrame, typed: dict[str, Typed], cells: dict[str, pl.Series]
) -> tuple[pl.DataFrame, pl.DataFrame, dict[int, str]]:
    """The good rows, the others with the first reason of each, and a few of the cells at fault."""
    rejected = [rejections()]
    bad_cells: dict[int, str] = {}
    good = None
    for name, column in typed.items():
        for problem in column.problems:
            bad = problem.rows if good is None else problem.rows & good
            good = ~bad if good is None else good & ~bad
            subject = name and f"`{name.removeprefix(unpivoted(''))}` "
            lines = rows["line"].filter(bad)
            rejected.append(lines.to_frame().with_columns(reason=pl.lit(subject + problem.reason)))
            if name in cells:
                shown = as_text(cells[name].filter(bad).head(_MOST_BAD_CELLS))
                bad_cells |= {line: cell for line, cell in zip(lines.head(len(shown)), shown, strict=True) if cell}
    if good is None:
        return rows, rejected[0], {}
    return rows.filter(good), pl.concat(rejected).sort("line"), bad_cells


def _unpivot(rows: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    events = [
        rows.filter(pl.col(unpivoted(name)) != 0).with_columns(
            name=pl.lit(name, pl.Categorical),
            value=pl.col(unpivoted(name)),
            # The events of one row would otherwise share a key, and only one of them would be kept.
            event_id=pl.col("event_id") + f"/{name}",
        )
        for name in dict.fromkeys(names)
    ]
    return pl.concat(events).drop(map(unpivoted, set(names))).sort("line", maintain_order=True)

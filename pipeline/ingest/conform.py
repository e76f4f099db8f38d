"""Raw cells to the typed rows of a table. Every source's rows come through here."""

import json
from collections import Counter
from collections.abc import Callable
from functools import partial

import polars as pl

from pipeline.config.conditions import written_name
from pipeline.config.project import Project
from pipeline.config.sources import FILE_NAME, ROW_NUMBER, Source
from pipeline.errors import UserError
from pipeline.ingest import limits
from pipeline.ingest.batch import Batch, Chunk, rejections
from pipeline.ingest.filtering import LEFT_OUT, wanted_rows
from pipeline.ingest.mapping import Mapping, find, find_named, spelling, unpivoted
from pipeline.ingest.records import frame_of
from pipeline.ingest.values.columns import EVENT_VALUE, METRIC, type_column, type_scores
from pipeline.ingest.values.numbers import note_decimals
from pipeline.ingest.values.runs import holds_objects, with_run_details
from pipeline.ingest.values.texts import as_text, replace_words
from pipeline.ingest.values.typed import AmbiguousCellError, CellProblem, Notation, Typed, problems
from pipeline.store.dtypes import schema_of
from pipeline.tables import LINK, SEGMENT, TEXT, TOKENS, Table

_MOST_BAD_CELLS = 20
# The trials that have a word in place of a score are the ones that failed, so setting them aside would flatter.
_MAY_BE_UNKNOWN = {"requests": ("retries",), "trials": ("score", "cost_usd", "latency_ms", *TOKENS)}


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
        self._defaults: dict[str, str] = {}
        self._is_unchecked = False

    def conform(self, chunk: Chunk, rows_before: int = 0) -> Batch:
        lines = chunk.numbered(rows_before)
        cells = self._our_cells(chunk, lines, rows_before)
        self.notation.points_may_group = chunk.points_may_group
        has_totals, last_line = ends_with_totals(chunk), lines[-1:]
        links = chunk.cells.select(pl.selectors.starts_with(LINK)) if chunk.mapped else pl.DataFrame()
        left_out = 0
        if (wanted := wanted_rows(chunk, cells, self.mapping, self.notation)) is not None:
            left_out = len(wanted) - int(wanted.sum())
            lines, cells = lines.filter(wanted), {name: values.filter(wanted) for name, values in cells.items()}
            links = links.filter(wanted) if links.width else links
        # In JSON, rows that `where` leaves out may be of another shape, so the first wanted ones are checked.
        self._is_unchecked |= not rows_before
        if self._is_unchecked and not chunk.mapped and (len(lines) or chunk.fixed_header):
            self.mapping.check_found(set(cells), chunk.header or chunk.cells.columns, fixed_header=chunk.fixed_header)
            self._is_unchecked = False
        self._defaults = self._defaults_for(chunk, cells)
        knew_of_commas = "comma" in self.notation.shown_decimals
        typed = self._typed(cells, lines)
        if "comma" in self.notation.shown_decimals and not knew_of_commas:
            typed = self._typed(cells, lines)  # an earlier column's 1.234 may now read otherwise
        scores = [name for name in typed if name.startswith("metric.") and self.table.name == "trials"]
        unread = _left_unknown(typed, [*scores, *self.mapping.named, *_MAY_BE_UNKNOWN.get(self.table.name, ())])
        rows = pl.DataFrame({name: column.values for name, column in typed.items()})
        if self.table.name == "runs":
            rows, typed[""] = with_run_details(rows, cells, self.notation)
        rows = rows.with_columns(lines, *links)
        if self.table.one_required and not links.width:
            first, *others = self.table.one_required
            lacking = rows.select(pl.all_horizontal(pl.col(self.table.one_required).is_null())).to_series()
            reason = f"is empty, and so are {' and '.join(f'`{name}`' for name in others)}"
            typed[first] = Typed(typed[first].values, typed[first].problems + problems((lacking, reason)))
        rows, rejected, bad_cells = _set_aside(rows, typed, cells)
        if self.mapping.source.unpivot:
            rows = _unpivot(rows, self.mapping.source.unpivot)
        if rejected.height and has_totals:
            rejected = rejected.filter(pl.col("line") != last_line)
        if chunk.rejected.height:
            rejected = pl.concat([chunk.rejected, rejected]).sort("line", maintain_order=True)
        return Batch(
            rows,
            rejected,
            chunk.rows_read - left_out,
            bad_cells=bad_cells,
            passed_over=chunk.passed_over + Counter({LEFT_OUT: left_out}),
            not_understood=chunk.not_understood + unread,
            due=self.notation.due,
        )

    def _defaults_for(self, chunk: Chunk, cells: dict[str, pl.Series]) -> dict[str, str]:
        """An empty status means success only where the source is known to have statuses."""
        if self.table.name != "requests":
            return {}
        has_status = "status" in (cells if chunk.fixed_header or chunk.mapped else self.mapping.renamed)
        return {"attempt": "1"} | ({"status": "ok"} if has_status else {})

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
                if FILE_NAME in header and self.mapping.source.numbers_rows_by_file:
                    cells[ours] = chunk.cells[FILE_NAME] + ":" + cells[ours].cast(pl.String)
            elif (found := find(chunk.cells, theirs)) is not None:
                cells[ours] = found
        for name in self.mapping.named:
            if name not in origins and (found := find_named(chunk.cells, name)) is not None:
                cells[name] = found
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
        for name in [*schema, *segments, *self.mapping.named]:
            if name in cells:
                scale = self.mapping.scale.get(name, 1)
                convert = partial(type_column, cells[name], self.table, name, self.notation, scale)
                column = self._settled(convert, name, cells, lines)
            else:
                column = Typed(
                    _empty(
                        schema.get(name, pl.Categorical() if name.startswith((SEGMENT, TEXT)) else pl.Float64()),
                        len(lines),
                    )
                )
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
        given = self.mapping.constants.get(name) or self._defaults.get(name)
        if given is not None:
            values = values.fill_null(self._constant(name, given))
        if name in self.table.required and name not in self.mapping.unpivoted and values.has_nulls():
            return Typed(values, [*column.problems, CellProblem(values.is_null(), "is empty")])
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


def _left_unknown(typed: dict[str, Typed], names: list[str]) -> Counter[str]:
    """A bad cell in these columns leaves only that value unknown, since the row's other figures do not rest on it."""
    counts: Counter[str] = Counter()
    for name in (name for name in names if name in typed and typed[name].problems):
        values = typed[name].values
        for problem in typed[name].problems:
            counts[f"rows whose `{written_name(name)}` {problem.reason}"] += int(problem.rows.sum())
            values = values.zip_with(~problem.rows, values.clear(1))
        typed[name] = Typed(values)
    return counts


def ends_with_totals(chunk: Chunk) -> bool:
    if chunk.cells.is_empty():
        return False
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

"""Reading a file with a row per user or trial: each row's variant, and which columns are figures."""

import re
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path

import polars as pl

from pipeline.config.project import Project
from pipeline.config.sources import ROW_NUMBER, Source
from pipeline.errors import UserError, did_you_mean
from pipeline.evaluations.scores import ERROR_WORDS
from pipeline.ingest import limits
from pipeline.ingest.batch import Chunk, SourceFile, check_share_set_aside
from pipeline.ingest.conform import conform, ends_with_totals
from pipeline.ingest.mapping import Mapping, find, spelling
from pipeline.ingest.read import chunks_of
from pipeline.ingest.values.columns import METRIC, type_scores
from pipeline.ingest.values.numbers import note_decimals
from pipeline.ingest.values.texts import as_text
from pipeline.ingest.values.typed import AmbiguousCellError, Notation
from pipeline.tables import SEGMENT, TABLES
from reports.formats import count, some

MOST_METRICS = 100
_USER_HEADERS = ("user_id", "userid", "user", "customer_id", "visitor_id")
_FEWEST_USERS = 50  # a column with fewer values is a category
_ON_ONE_VARIANT = 0.95  # the share of users with several rows who stay on one variant
_NO_TIME = datetime(2020, 1, 1, tzinfo=UTC)
# Numbers that label a row, and measure nothing.
_ID = re.compile(
    r"|unnamed.*|#|index|row|id|uid|userid|user|.*_id|(order|session|account|customer|visitor)_?(id|no|number)"
)
_PERSON = ("customer", "visitor", "shopper", "member", "player", "account", "client")  # an id, or else a flag
_MOMENT = re.compile(r"(.*_)?(timestamp|date)|.*_at")


@dataclass
class Sheet:
    rows: pl.DataFrame  # `line`, `time`, `variant`, `unit` (the user or the task) and any segments
    cells: pl.DataFrame  # the file's other columns, row for row
    unit: str  # "user" or "task"
    is_dated: bool  # if not, every row has the same placeholder for a time
    figures: dict[str, pl.Series] = field(default_factory=dict)  # those of `cells` that hold numbers
    notes: list[str] = field(default_factory=list)

    def text(self, header: str) -> pl.Series:
        return as_text(self.cells[header]).str.strip_chars().replace("", None)


def read_sheet(source: Source, variant: str, *, user: str | None, task: str | None, time: str | None) -> Sheet:
    """With `task`, a row is a trial. Otherwise it is a user, or one of a user's rows."""
    path = Path(source.path or "")
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    chunk = _whole_file(path, source, [name for name in (variant, user, task, time) if name])
    header = chunk.cells.columns
    named_user = next((name for usual in _USER_HEADERS for name in header if spelling(name) == usual), None)
    roles = {"variant": variant, "user_id": task or user or named_user, "time": time}
    columns = {ours: header_named(theirs, header) for ours, theirs in roles.items() if theirs}
    columns |= {spelling(name): name for name in header if spelling(name).startswith(SEGMENT)}
    sheet = _read_roles(path, source, chunk, columns, "task" if task else "user")
    others = _add_figures(sheet, Notation(decimal=source.decimal, points_may_group=chunk.points_may_group))
    numbered = [name for name in sheet.figures if spelling(name) in _PERSON]
    if not (task or user or named_user) and (named_user := _repeated_id(sheet, others + numbered)):
        ids = sheet.text(header_named(named_user, sheet.cells.columns))
        own = pl.coalesce(pl.lit("id ") + ids, pl.lit("row ") + pl.col("unit").cast(pl.String))
        sheet.rows = sheet.rows.with_columns(unit=own)
        sheet.figures.pop(named_user, None)
        others = [name for name in others if name != named_user]
    if not task and not user:
        sheet.notes.append(f"Users are told apart by {named_user}." if named_user else "Each row counts as one user.")
    if not task and others:
        sheet.notes.append(f"Not compared, since they hold text, ids, times or nothing: {some(others, 20)}.")
    return sheet


def _repeated_id(sheet: Sheet, headers: list[str]) -> str | None:
    """The column whose values repeat, each on one variant, as users' ids do. Their rows are not independent."""
    found = {}
    for header in headers:
        column = sheet.cells[header_named(header, sheet.cells.columns)]
        if column.dtype.is_temporal() or column.dtype.is_nested() or _MOMENT.fullmatch(spelling(header)):
            continue
        rows = sheet.rows.select("variant", id=sheet.text(column.name)).drop_nulls()
        ids = rows.group_by("id").agg(rows=pl.len(), variants=pl.n_unique("variant"))
        repeated = ids.filter(pl.col("rows") > 1)
        stays = (repeated["variants"] == 1).sum() >= _ON_ONE_VARIANT * len(repeated)
        is_date = rows["id"].str.contains(r"^\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}\b").all()
        if stays and len(repeated) >= _FEWEST_USERS / 2 and len(ids) >= _FEWEST_USERS and not is_date:
            found[header] = len(ids) + len(sheet.rows) - len(rows)
    return min(found, key=found.__getitem__, default=None)


def header_named(name: str, header: list[str], what: str = "column") -> str:
    for known in header:
        if spelling(known) == spelling(name):
            return known
    raise UserError(f"There is no {what} {name!r}.{did_you_mean(name, header)} The file has {', '.join(header[:40])}.")


def _whole_file(path: Path, source: Source, named: list[str]) -> Chunk:
    def chunks(columns: list[str]) -> list[Chunk]:
        mapping = Mapping(TABLES["events"], source.model_copy(update={"unpivot": columns}))
        return list(chunks_of(SourceFile(path, path.name, mapping, Project())))

    # Some readers parse only the columns that they are asked for, so the first pass is to learn their names.
    parts = chunks(named)
    header = list(dict.fromkeys(name for part in parts for name in part.header))
    if any(set(part.header) - set(part.cells.columns) for part in parts):
        parts = chunks(header)
    if not sum(part.rows_read for part in parts):
        raise UserError(f"{path.name} has no rows. It needs a header, and then a row per user or trial.")
    cells = pl.concat([part.cells for part in parts], how="diagonal_relaxed")
    starts = accumulate((part.rows_read for part in parts), initial=0)
    whole = Chunk(
        cells.select(name for name in dict.fromkeys([*header, *cells.columns]) if name in cells.columns),
        pl.concat(list(map(Chunk.numbered, parts, starts))),
        pl.concat([part.rejected for part in parts]),
        points_may_group=parts[0].points_may_group,
    )
    # A label that other rows have too is a variant's or a task's name.
    if ends_with_totals(parts[-1]) and whole.cells.to_series().is_unique()[-1]:
        return replace(whole, cells=whole.cells.head(-1), lines=whole.numbered().head(-1))
    return whole


def _read_roles(path: Path, source: Source, chunk: Chunk, columns: dict[str, str], unit: str) -> Sheet:
    """Reads the variant, unit, time and segments as those of requests are read, and sets bad rows aside."""
    mapped = {
        "columns": {} if "user_id" in columns else {"user_id": ROW_NUMBER},
        "constants": {"feature": "-"} | ({} if "time" in columns else {"time": _NO_TIME.isoformat()}),
    }
    # Only these columns, since the file's own `status` or `cost_usd` is a figure like any other.
    cells = pl.DataFrame({ours: find(chunk.cells, theirs) for ours, theirs in columns.items()})
    batch = conform(replace(chunk, cells=cells), TABLES["requests"], source.model_copy(update=mapped), Project())
    empty = (
        pl.when(pl.col("variant").is_null())
        .then(pl.lit("variant"))
        .when(pl.col("user_id").is_null())
        .then(pl.lit(unit))
    )
    nameless = batch.rows.select("line", reason=pl.format("the {} is empty", empty)).drop_nulls()
    rejected = pl.concat([batch.rejected, nameless]).sort("line")
    check_share_set_aside(path.name, batch.rows_read, len(rejected), rejected)
    rows = batch.rows.drop_nulls(["variant", "user_id"]).select(
        "line", "time", "variant", r"^segment\..*$", unit="user_id"
    )
    others = chunk.cells.filter(chunk.numbered().is_in(rows["line"].implode())).drop(set(columns.values()))
    sheet = Sheet(rows, others, unit, is_dated="time" in columns)
    for line, reason in rejected.head(1).iter_rows():
        sheet.notes.append(f"Set aside {count(len(rejected), 'row')}, the first on line {line}: {reason}.")
    return sheet


def _add_figures(sheet: Sheet, notation: Notation) -> list[str]:
    """Returns the names of the other columns."""
    cells, others = sheet.cells, []
    for column in cells.iter_columns():
        note_decimals(column, notation)
    for name in dict.fromkeys(header_named(name, cells.columns) for name in cells.columns):
        values = (
            None
            if _ID.fullmatch(spelling(name)) or _MOMENT.fullmatch(spelling(name))
            else _figures(sheet, name, notation)
        )
        if values is not None:
            sheet.figures[name.strip()] = values
        elif name.strip():
            others.append(name.strip())
    if not sheet.figures:
        raise UserError("No column holds numbers, or true and false, so there is nothing to compare.")
    if len(sheet.figures) > MOST_METRICS:
        raise UserError(f"The file has {len(sheet.figures)} columns of figures, and the limit is {MOST_METRICS}.")
    return others


def _figures(sheet: Sheet, name: str, notation: Notation) -> pl.Series | None:
    """A column as numbers, unless it holds something else."""
    column, lines = find(sheet.cells, name), sheet.rows["line"]
    if column is None or column.dtype.is_temporal() or column.dtype.is_nested():
        return None
    if column.dtype == pl.String and sheet.unit == "task":  # a trial that broke off has no figure
        column = column.clone().scatter(column.str.contains(f"(?i){ERROR_WORDS}").arg_true(), None)
    try:
        typed = type_scores(column, METRIC, notation)
    except AmbiguousCellError as error:
        raise UserError(f"line {lines[error.row]}: `{name}` {error}") from None
    values, faults = typed.values, 0
    for problem in typed.problems:
        values, faults = values.scatter(problem.rows.arg_true(), None), faults + int(problem.rows.sum())
    # Some of a text column's words may read as true or false, as the F of M and F does.
    if faults >= values.count() or (faults and not as_text(column).str.contains(r"\d").any()):
        return None
    if faults:
        first = f"`{name}` on line {lines.filter(typed.problems[0].rows)[0]} {typed.problems[0].reason}"
        if faults > limits.SHARE_SET_ASIDE * len(values):
            raise UserError(f"{first}, and {count(faults, 'cell')} of it cannot be read. Fix or empty them.")
        sheet.notes.append(f"{first}. {count(faults, 'such cell')} in that column counted as empty.")
    return values

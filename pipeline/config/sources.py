"""Where a table's rows come from."""

import codecs
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, ModelWrapValidatorHandler, PrivateAttr, model_validator

from pipeline.config.base import ONE_OR_MANY, Settings
from pipeline.config.conditions import Condition, quoted, written_name
from pipeline.config.spelling import snake_case
from pipeline.config.terms import parse_condition
from pipeline.config.yaml_text import Place
from pipeline.errors import did_you_mean
from pipeline.tables import Table

Format = Literal[
    "csv",
    "tsv",
    "jsonl",
    "json",
    "yaml",
    "parquet",
    "xlsx",
    "glossogen",
    "litellm",
    "otlp",
    "langfuse",
    "inspect",
    "claude-code",
    "codex",
]
# The tables that a tool's own format can be a source of.
TOOL_TABLES: dict[str, tuple[str, ...]] = {
    "glossogen": ("runs",),
    "inspect": ("runs", "usage", "trials"),
    "langfuse": ("requests", "events"),
    **dict.fromkeys(("litellm", "otlp"), ("requests",)),
    **dict.fromkeys(("claude-code", "codex"), ("requests", "runs", "usage")),
}
ROW_NUMBER = "$row"
FILE_NAME = "$file"
ROW_KEY, ROW_VALUE, DOCUMENT = "$key", "$value", "$"
EITHER = " | "  # between the names that a column has in different files
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
LITELLM_TABLE = "LiteLLM_SpendLogs"
NESTED_RUN_DETAILS = ("knobs", "labels", "lineage", "agents", "metrics")


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        zones = available_timezones()
    if spelled := [zone for zone in zones if snake_case(zone) == snake_case(name)]:
        return spelled[0]
    cities = [zone for zone in zones if snake_case(zone).endswith(f"/{snake_case(name)}")]
    near = f" Did you mean {min(cities)!r}?" if cities else did_you_mean(name, zones)
    raise ValueError(f"{name!r} is not a time zone. Use a name such as UTC or America/New_York.{near}")


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"{name!r} is not a text encoding. Use one such as utf-8, utf-16 or windows-1252") from None


def _cell(value: object) -> str | None:
    """As it was written, so that it is read like a cell of a file."""
    if isinstance(value, dict | list):
        raise ValueError("needs a single value")
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _either(value: object) -> object:
    return EITHER.join(map(str, value)) if isinstance(value, list) and value else value


def _condition(value: object) -> object:
    """`{filter: strict}` is short for `filter in ('strict')`."""
    if not isinstance(value, dict):
        return value
    allowed = {name: cells if isinstance(cells, list) else [cells] for name, cells in value.items()}
    listed = {name: ", ".join(quoted(_cell(cell) or "") for cell in cells) for name, cells in allowed.items()}
    return " and ".join(f"{quoted(str(name))} in ({cells})" for name, cells in listed.items())


def _readable(condition: str) -> str:
    parse_condition(condition)
    return condition


def _sources(value: object) -> list[object]:
    entries = [] if value is None else value if isinstance(value, list) else [value]
    return [{"path": entry} if isinstance(entry, str) else entry for entry in entries]


TimeZone = Annotated[str, AfterValidator(_known_zone)]
Cell = Annotated[str | None, BeforeValidator(_cell, str | float | bool | None)]
_FORMAT = BeforeValidator(lambda value: snake_case(value).replace("_", "-") if isinstance(value, str) else value)
_WORD = BeforeValidator(lambda value: snake_case(value) if isinstance(value, str) else value)


class Source(Settings):
    path: Annotated[str, Field(min_length=1), AfterValidator(lambda path: path.replace("\\", "/"))] | None = None
    """A file, a pattern such as logs/*.jsonl.gz, or an s3:// URL. A part in braces is a column: runs/{variant}.csv."""
    format: Annotated[Format, _FORMAT] | None = None
    """By default, from the file's extension."""
    rows: list[dict[str, Any]] | None = None
    """The rows themselves."""
    database: str | None = Field(None, repr=False)
    """A SQLAlchemy URL. Write ${NAME} to keep its password out of the file."""
    table: str | None = None
    """The database table to read."""
    query: str | None = None
    """The SQL to run, in place of a table."""
    reread_days: Annotated[int, Field(ge=0, le=10_000)] | None = None
    """How many days back each run reads a database again. By default 3 for requests and events, else all."""
    rows_at: str | None = None
    """The dotted path to the rows inside a JSON or YAML document: a list, or an object keyed by id. $ is the top."""
    where: Annotated[str, BeforeValidator(_condition, str | dict[str, Any]), AfterValidator(_readable)] | None = None
    """Which rows to read, such as `env = 'production'`."""
    columns: dict[str, Annotated[str, BeforeValidator(_either, str | list[str])]] = {}
    """{ours: theirs}. Theirs is a column, a dotted path, a list of either to try, or several joined: "{a}/{b}"."""
    ignore: Annotated[list[str], ONE_OR_MANY] = []
    """Columns that have one of our names and mean something else."""
    constants: dict[str, Cell] = {}
    """{ours: value}, for a column that the source lacks or leaves empty."""
    values: dict[str, dict[str, Cell]] = {}
    """{ours: {their word: our word}}."""
    unpivot: Annotated[list[str], ONE_OR_MANY] = []
    """For events: columns that each become an event of that name, with the cell as its value."""
    scale: dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = {}
    """{ours: factor}, for a column in another unit: {latency_ms: 1000} if the source has seconds."""
    timezone: TimeZone | None = None
    """The zone of times that carry none. By default, the project's."""
    date_order: Annotated[Literal["day_first", "month_first"], _WORD] | None = None
    """How to read a date such as 01/02/2026."""
    decimal: Annotated[Literal["point", "comma"], _WORD] | None = None
    """The decimal mark, for a number such as 1,234."""
    encoding: Annotated[str, AfterValidator(_known_encoding)] = "utf-8"
    """The text encoding, such as utf-16 or windows-1252."""
    sheet: str | None = None
    """The sheet of a workbook. By default, the one named as the table, or else the one that has its columns."""

    _path_template: str | None = PrivateAttr(None)
    # The project fills these two in, since they follow from its other settings.
    _named_columns: tuple[str, ...] = PrivateAttr(())
    _numbers_rows_by_file: bool = PrivateAttr(False)

    @model_validator(mode="wrap")
    @classmethod
    def _with_placeholders_as_wildcards(cls, settings: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        path = settings.get("path") if isinstance(settings, dict) else None
        if not isinstance(path, str) or not PLACEHOLDER.search(path):
            return validate(settings)
        source = validate(settings | {"path": PLACEHOLDER.sub("*", path)})
        source._path_template = path.replace("\\", "/")
        return source

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if sum(origin is not None for origin in (self.path, self.rows, self.database)) != 1:
            raise ValueError("a source needs exactly one of `path`, `rows` and `database`")
        if self.format in TOOL_TABLES and self.path is None and not (self.database and self.format == "litellm"):
            raise ValueError(f"the {self.format} format is read from files. Give their `path`")
        if self.reread_days is not None and self.database is None:
            raise ValueError("`reread_days` goes with `database`. A file is read again whenever it changes")
        if self.rows_at is not None and (self.path is None or self.format not in (None, "json", "jsonl", "yaml")):
            raise ValueError("`rows_at` goes with a JSON or YAML file")
        if self.ignore and self.format in TOOL_TABLES:
            raise ValueError("`ignore` is for a plain file or table. A tool's own columns are known")
        parts = sum(part is not None for part in (self.table, self.query))
        if parts != (self.database is not None) and not (self.format == "litellm" and parts == 0):
            raise ValueError("`database` goes with either `table` or `query`, and they go with nothing else")
        return self

    @property
    def label(self) -> str:
        """What to call it in a message or on a page. It holds no secret."""
        if self.database is not None:
            return "database query" if self.query else f"database table {self.table or LITELLM_TABLE}"
        return self.path or "rows in the project file"

    @property
    def path_template(self) -> str | None:
        """The path as it was written, if parts of it are columns."""
        return self._path_template

    @property
    def named_columns(self) -> tuple[str, ...]:
        """The stored names of the further columns that metrics read from this table."""
        return self._named_columns

    @property
    def numbers_rows_by_file(self) -> bool:
        """Whether `$row` carries its file's name, because the rows of several files would otherwise share numbers."""
        return self._numbers_rows_by_file

    @property
    def is_pattern(self) -> bool:
        """Whether its path may stand for several files, as a pattern or a folder does."""
        return bool(re.search(r"[*?\[]|/$|(^|/)[^./]+$", self.path or ""))

    @property
    def condition(self) -> Condition | None:
        return None if self.where is None else parse_condition(self.where)

    @property
    def reading_key(self) -> str:
        """Changes when the same file would give other rows."""
        settings = self.model_dump_json(exclude={"path", "rows", "database", "reread_days"}, exclude_defaults=True)
        return "".join([settings, *self.named_columns])

    def mistakes(self, table: Table) -> Iterator[tuple[Place, str]]:
        """What does not fit the table that it is a source of."""
        if self.unpivot and table.name != "events":
            yield ("unpivot",), "only a source of events can unpivot"
        if table.name not in (held := TOOL_TABLES.get(self.format or "", (table.name,))):
            yield ("format",), f"this format holds {held[0]}. Put the source under `{held[0]}`"
        for option in ("columns", "constants", "values", "scale"):
            names = list(getattr(self, option))
            spelled = list(map(snake_case, names))
            for name, ours in zip(names, spelled, strict=True):
                is_named = ours in map(written_name, self.named_columns)
                if not (is_column_of(table, ours) or is_named):
                    yield (option, name), _no_such_column(table, ours, getattr(self, option)[name])
                elif spelled.count(ours) > 1:
                    yield (option, name), f"`{ours}` is given twice. Remove one"
                elif option == "scale" and not is_named and table.columns.get(ours) not in ("amount", "number"):
                    yield (option, name), "only a column that holds an amount can be scaled"
                elif self.unpivot and ours in ("name", "value"):
                    yield (option, name), "`unpivot` already gives each event its name and value. Remove this"


def nested_columns(table: Table) -> tuple[str, ...]:
    """The columns that bring a whole family as nested JSON."""
    return {"runs": NESTED_RUN_DETAILS, "requests": ("segment",), "exposures": ("segment",)}.get(table.name, ())


def is_column_of(table: Table, name: str) -> bool:
    in_family = name.startswith(table.families) and name not in table.families
    return in_family or name in table.columns or name in nested_columns(table)


def _no_such_column(table: Table, ours: str, theirs: object) -> str:
    if isinstance(theirs, str) and snake_case(theirs) in table.columns:
        return f"{table.name} has no such column. Our name goes first: `{snake_case(theirs)}: {ours}`"
    known = [*table.columns, *(f"{family}*" for family in table.families)]
    return f"{table.name} has no such column." + (did_you_mean(ours, known) or f" It has {', '.join(known)}")


Sources = Annotated[list[Source], BeforeValidator(_sources, str | Source | list[str | Source])]

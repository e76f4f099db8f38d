"""Where a table's rows come from."""

import codecs
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from pipeline.config.base import Settings
from pipeline.config.spelling import snake_case
from pipeline.config.yaml_text import Place
from pipeline.errors import did_you_mean
from pipeline.tables import Table

Format = Literal[
    "csv", "tsv", "jsonl", "json", "yaml", "parquet", "xlsx", "glossogen", "litellm", "otlp", "langfuse", "inspect"
]
# The tables that a tool's own format can be a source of.
TOOL_TABLES: dict[str, tuple[str, ...]] = {
    "glossogen": ("runs",),
    "inspect": ("runs", "usage"),
    **dict.fromkeys(("litellm", "otlp", "langfuse"), ("requests",)),
}
ROW_NUMBER = "$row"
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


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _sources(value: object) -> list[object]:
    entries = [] if value is None else value if isinstance(value, list) else [value]
    return [{"path": entry} if isinstance(entry, str) else entry for entry in entries]


TimeZone = Annotated[str, AfterValidator(_known_zone)]
Cell = Annotated[str | None, BeforeValidator(_cell, str | float | bool | None)]
_WORD = BeforeValidator(lambda value: snake_case(value) if isinstance(value, str) else value)


class Source(Settings):
    path: Annotated[str, Field(min_length=1), AfterValidator(lambda path: path.replace("\\", "/"))] | None = None
    """A file, a pattern such as logs/*.jsonl.gz, or an s3:// URL."""
    format: Annotated[Format, _WORD] | None = None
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
    columns: dict[str, str] = {}
    """{ours: theirs}. Theirs is a column, a dotted path into nested JSON, or $row for the row's number."""
    constants: dict[str, Cell] = {}
    """{ours: value}, for a column that the source lacks or leaves empty."""
    values: dict[str, dict[str, Cell]] = {}
    """{ours: {their word: our word}}."""
    unpivot: Annotated[list[str], BeforeValidator(_listed, str | list[str])] = []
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

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if sum(origin is not None for origin in (self.path, self.rows, self.database)) != 1:
            raise ValueError("a source needs exactly one of `path`, `rows` and `database`")
        if self.format in TOOL_TABLES and self.path is None and not (self.database and self.format == "litellm"):
            raise ValueError(f"the {self.format} format is read from files. Give their `path`")
        if self.reread_days is not None and self.database is None:
            raise ValueError("`reread_days` goes with `database`. A file is read again whenever it changes")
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
    def reading_key(self) -> str:
        """Changes when the same file would give other rows."""
        return self.model_dump_json(exclude={"path", "rows", "database", "reread_days"}, exclude_defaults=True)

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
                if not is_column_of(table, ours):
                    yield (option, name), _no_such_column(table, ours, getattr(self, option)[name])
                elif spelled.count(ours) > 1:
                    yield (option, name), f"`{ours}` is given twice. Remove one"
                elif option == "scale" and table.columns.get(ours) not in ("amount", "number"):
                    yield (option, name), "only a column that holds an amount can be scaled"
                elif self.unpivot and ours in ("name", "value"):
                    yield (option, name), "`unpivot` already gives each event its name and value. Remove this"


def nested_columns(table: Table) -> tuple[str, ...]:
    """The columns that bring a whole family as nested JSON."""
    return {"runs": NESTED_RUN_DETAILS, "requests": ("segment",)}.get(table.name, ())


def is_column_of(table: Table, name: str) -> bool:
    in_family = name.startswith(table.families) and name not in table.families
    return in_family or name in table.columns or name in nested_columns(table)


def _no_such_column(table: Table, ours: str, theirs: object) -> str:
    if isinstance(theirs, str) and snake_case(theirs) in table.columns:
        return f"{table.name} has no such column. Our name goes first: `{snake_case(theirs)}: {ours}`"
    known = [*table.columns, *(f"{family}*" for family in table.families)]
    return f"{table.name} has no such column." + (did_you_mean(ours, known) or f" It has {', '.join(known)}")


Sources = Annotated[list[Source], BeforeValidator(_sources, str | Source | list[str | Source])]

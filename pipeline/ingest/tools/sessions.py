"""What coding agents' transcripts have in common. Each is read as its model calls, whichever table it fills."""

from collections.abc import Sequence

import polars as pl

from pipeline.ingest.batch import Chunk
from pipeline.ingest.tools import calls
from pipeline.ingest.tools.fields import decoded, leaves, only
from pipeline.ingest.tools.parsing import parsed_lines
from pipeline.store.dtypes import TIME
from pipeline.store.linking import columns as link
from pipeline.store.linking.sessions import CALL_PROVIDER, CALL_TIME
from pipeline.tables import LINK, Table


def marked_lines(data: bytes, numbers: pl.Series, marks: Sequence[str], layout: pl.Struct) -> Chunk:
    """A column for each value of the layout. Lines without a mark, such as prompts, stay unparsed."""

    def parse(lines: pl.Series) -> pl.DataFrame | None:
        marked = only(lines, lines.str.contains_any([f'"{mark}"' for mark in marks]))
        structs = decoded(marked, layout)
        is_whole = lines.str.starts_with("{") & lines.str.ends_with("}")
        if not is_whole.all() or (structs is None and marked.str.json_path_match("$").count() < marked.count()):
            return None
        return pl.DataFrame(leaves(marked if structs is None else structs, layout))

    return parsed_lines(data, numbers, parse) or Chunk(pl.DataFrame())


def rows_for(table: Table, agent: str, messages: dict[str, pl.Series]) -> pl.DataFrame:
    """From the columns of requests, and `is_subagent`. The store makes runs or usage of the messages of a session."""
    rows = pl.DataFrame(messages).with_columns(
        calls.link_key(messages["request_id"]).alias(link.MESSAGE),
        calls.link_key(messages["run_id"]).alias(link.SESSION),
        pl.col("is_subagent").alias(link.SUBAGENT),
        feature=pl.lit(agent),
        scenario_name=pl.lit(agent),
        variant="model",
        node=pl.when("is_subagent").then(pl.lit("subagent")).otherwise(pl.lit("main")),
    )
    if table.name == "usage":
        rows = rows.with_columns(
            pl.col("time").cast(TIME, strict=False).to_physical().alias(CALL_TIME),
            pl.selectors.by_name("provider", require_all=False).alias(CALL_PROVIDER),
        )
    columns = [
        name for name in table.columns if name in rows.columns and (name != "status" or table.name == "requests")
    ]
    return rows.select(*columns, pl.selectors.starts_with(LINK))

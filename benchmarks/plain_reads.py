"""Time a first run on PostgreSQL, OTLP or Langfuse, against a plain read of the same rows plus the yardstick.

The plain read is DuckDB's, of only the fields that the figures need, or for PostgreSQL a COPY to a file. It checks
nothing. The yardstick then works out the figures from the same requests in Parquet.
"""

import argparse
import os
import shutil
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from benchmarks import exports
from benchmarks.shapes import SHAPES, add_rows, database, write_settings
from benchmarks.timing import READOUT, WORKLOAD, YARDSTICK, timed

_LANGFUSE = """
create table requests as
select id, trace_id, start_time, end_time, name, level, status_message, provided_model_name, user_id, tags,
       usage_details.*, cost_details.total
from read_json('requests/*')
"""
_OTLP = """
create macro attribute(list, name) as list_filter(list, lambda each: each.key = name)[1].value.stringValue;
create table spans as
with resources as (select unnest(resourceSpans) as resource from read_json('requests/*')),
     scopes as (select unnest(resource.scopeSpans) as scope from resources),
     spans as (select unnest(scope.spans) as span from scopes)
select span.traceId, span.spanId, span.parentSpanId, span.startTimeUnixNano::bigint, span.endTimeUnixNano::bigint,
       span.status.code, span.status.message, {}
from spans
"""
_ATTRIBUTES = [
    *(f"gen_ai.{name}" for name in ("request.model", "usage.input_tokens", "usage.output_tokens", "usage.cost")),
    *("user.id", "tags.feature", "tags.variant"),
]
_COPY = f"""
import os, psycopg
with psycopg.connect(os.environ[{exports.DATABASE!r}]) as connection, open("copy.csv", "wb") as file:
    with connection.cursor().copy("COPY requests TO STDOUT (FORMAT csv)") as copy:
        file.writelines(copy)
"""


def _duckdb(statement: str) -> str:
    return f"import duckdb; duckdb.sql({statement!r})"


PLAIN_READS = {
    "postgresql": _COPY,
    "otlp": _duckdb(_OTLP.format(", ".join(f"attribute(span.attributes, '{name}')" for name in _ATTRIBUTES))),
    "langfuse": _duckdb(_LANGFUSE),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="*", help=f"by default, all of: {', '.join(PLAIN_READS)}")
    parser.add_argument("--requests", default="2000000")
    parser.add_argument("--keep", type=Path, help="leave each project in this folder, for profiling")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        workload = Path(scratch, "workload")
        timed(*WORKLOAD, workload, f"--requests={args.requests}", "--seed=2")
        yardstick = timed(*YARDSTICK, workload)
        print(f"{'yardstick':<22} {yardstick}", flush=True)
        for name in args.forms or PLAIN_READS:
            project = (args.keep or Path(scratch)) / name
            project.mkdir(parents=True)
            write_settings(SHAPES[name], workload, project)
            with database() if name == "postgresql" else nullcontext():
                add_rows(name, workload, project, slice(None))
                os.sync()  # or the disk is still busy with the export
                plain = timed(sys.executable, "-c", PLAIN_READS[name], cwd=project)
                ours = timed(READOUT, "run", cwd=project)
            speed = (plain.seconds + yardstick.seconds) / ours.seconds
            print(f"{name + ', plain read':<22} {plain}\n{name + ', Readout':<22} {ours}  {speed:.2f} times as fast")
            if not args.keep:
                shutil.rmtree(project)


if __name__ == "__main__":
    main()

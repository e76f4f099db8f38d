"""The workload's requests as other tools would have exported them, prompts included, and as a PostgreSQL table."""

import os
from pathlib import Path

import polars as pl

DATABASE = "BENCHMARK_DATABASE"  # the variable that holds the URL

_PROMPT = pl.lit('[{"role": "user", "content": "' + "Where is my order? " * 10 + '"}]')
_END = pl.col("time") + pl.duration(milliseconds=pl.col("latency_ms").cast(pl.Int64))
_ID = pl.format("{}-{}", "request_id", "attempt")
_FAILED = pl.col("status") != "ok"
_ERROR = pl.when(_FAILED).then(pl.col("status").cast(pl.String))
_TAGS = pl.concat_list(pl.format("feature:{}", "feature"), pl.format("variant:{}", "variant"))


def langfuse(rows: pl.DataFrame, path: Path) -> None:
    rows.select(
        id=_ID,
        trace_id="run_id",
        type=pl.lit("GENERATION"),
        parent_observation_id=pl.lit(""),
        start_time="time",
        end_time=_END,
        name="node",
        level=pl.when(_FAILED).then(pl.lit("ERROR")).otherwise(pl.lit("DEFAULT")),
        status_message=_ERROR,
        provided_model_name=pl.lit("large"),
        usage_details=pl.struct(input=pl.lit(400), input_cached_tokens=pl.lit(100), output="output_tokens"),
        cost_details=pl.struct(total="cost_usd"),
        user_id="user_id",
        tags=_TAGS,
        input=_PROMPT,
    ).write_ndjson(path)


def otlp(rows: pl.DataFrame, path: Path) -> None:
    """A span for each call, and one above the calls of a run that holds its user, feature and variant."""
    said = {
        "gen_ai.operation.name": pl.lit("chat"),
        "gen_ai.request.model": pl.lit("large"),
        "gen_ai.usage.input_tokens": pl.lit(500),
        "gen_ai.usage.output_tokens": pl.col("output_tokens"),
        "gen_ai.usage.cost": pl.col("cost_usd"),
        "gen_ai.input.messages": _PROMPT,
    }
    context = {"user.id": pl.col("user_id"), "tags.feature": pl.col("feature"), "tags.variant": pl.col("variant")}
    calls = rows.select("time", span=_span(_ID, pl.lit("root"), said, _ERROR))
    roots = rows.unique("run_id", keep="last").select("time", span=_span(pl.lit("root"), pl.lit(""), context, None))
    spans = pl.concat([calls, roots]).sort("time", maintain_order=True)
    batches = spans.group_by(pl.int_range(pl.len()) // 512, maintain_order=True).agg(spans="span")
    scopes = pl.struct(scopeSpans=pl.concat_list(pl.struct("spans")))
    batches.select(resourceSpans=pl.concat_list(scopes)).write_ndjson(path)


def _span(id: pl.Expr, parent: pl.Expr, attributes: dict[str, pl.Expr], error: pl.Expr | None) -> pl.Expr:
    pairs = [pl.struct(key=pl.lit(k), value=pl.struct(stringValue=v.cast(pl.String))) for k, v in attributes.items()]
    message = pl.lit(None, pl.String) if error is None else error
    return pl.struct(
        traceId="run_id",
        spanId=id,
        parentSpanId=parent,
        startTimeUnixNano=pl.col("time").dt.epoch("ns").cast(pl.String),
        endTimeUnixNano=_END.dt.epoch("ns").cast(pl.String),
        attributes=pl.concat_list(pairs),
        status=pl.struct(code=message.is_not_null().cast(pl.Int8) * 2, message=message),
    )


def postgresql(days: dict[str, pl.LazyFrame], folder: Path) -> None:
    import psycopg

    schema = days[min(days)].collect_schema()
    types = {pl.Datetime: "timestamptz", pl.Float64: "float8", pl.Int64: "bigint", pl.Int32: "int"}
    columns = ", ".join(f"{name} {types.get(dtype.base_type(), 'text')}" for name, dtype in schema.items())
    with psycopg.connect(os.environ[DATABASE]) as connection:
        connection.execute(f"CREATE TABLE IF NOT EXISTS requests ({columns})")
        with connection.cursor().copy("COPY requests FROM STDIN (FORMAT csv)") as copy:
            for day in days.values():
                copy.write(day.collect().write_csv(include_header=False))
        connection.execute("CREATE INDEX IF NOT EXISTS by_time ON requests (time); ANALYZE requests")

"""Model calls among the spans of traces, where a call's context is often on the spans above it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from pipeline.ingest.batch import Chunk, rejections
from pipeline.ingest.mapping import Mapping
from pipeline.ingest.tools.choices import Choices, chosen_column

# A span's relatives are looked for at least this many spans before and after it.
NEIGHBOURS = 200_000
_MOST_DEPTH = 100
_OWN = ("request_id", "time", "status")
_SNAPSHOT_DATE = r"-(\d{4}-\d\d-\d\d|\d{8}|\d{4})$"


@dataclass
class Spans:
    """`rows` has `line`, `run_id`, `span`, `parent`, `is_call`, our columns and the chosen ones.

    Its `is_asked` says that the model is known to be the one asked for, and not the one that answered.
    """

    rows: pl.DataFrame
    rejected: pl.DataFrame = field(default_factory=rejections)
    paths: Sequence[str] = ()


def calls_of(
    chunks: Iterable[Chunk], spans_of: Callable[[Chunk], Spans], mapping: Mapping, inherited: Sequence[str]
) -> Iterator[Chunk]:
    """No chunk has a position, since a line that is added later may hold the parent of an earlier call."""
    half_written: list[Chunk] = []

    def pieces() -> Iterator[Spans]:
        for chunk in chunks:
            if chunk.unterminated and chunk.rejected.height:
                half_written.append(Chunk(pl.DataFrame(), rejected=chunk.rejected, unterminated=True))
            else:
                yield replace(spans_of(chunk), rejected=chunk.rejected)

    # An amount on a parent is its own or a sum, and would be counted again for each call below it.
    kinds = mapping.table.columns
    names = [ours for ours in mapping.renamed if kinds.get(ours) not in ("amount", "count") and ours not in _OWN]
    choices = Choices(mapping)
    for spans, around in _with_neighbours(_grouped(pieces())):
        rows = _calls(spans.rows, around, [*inherited, *map(chosen_column, names)])
        cells = rows.drop("line", "span", "parent", "is_call", "is_asked")
        yield choices.applied(Chunk(cells, rows["line"], spans.rejected), spans.paths)
    if not half_written:
        choices.check()
    yield from half_written


def _grouped(pieces: Iterable[Spans]) -> Iterator[Spans]:
    group: list[Spans] = []
    for piece in pieces:
        group.append(piece)
        if sum(each.rows.height for each in group) >= NEIGHBOURS:
            spans, group = _joined(group), []
            yield spans
    if group:
        yield _joined(group)


def _joined(group: list[Spans]) -> Spans:
    columns = {name: {each.rows.schema[name] for each in group} for name in group[0].rows.columns}
    # One piece may hold text where another has times or numbers, to keep a cell that could not be read.
    as_text = [pl.col(name).cast(pl.String) for name, dtypes in columns.items() if len(dtypes) > 1]
    rows = pl.concat([each.rows.with_columns(as_text) for each in group], rechunk=True)
    paths = list(dict.fromkeys(path for each in group for path in each.paths))
    return Spans(_keyed(rows), pl.concat(each.rejected for each in group), paths)


def _keyed(rows: pl.DataFrame) -> pl.DataFrame:
    """With numbers for the ids by which relatives are found. A span's id is unique only within its trace."""
    keys = {
        name: pl.when(pl.col(name).is_not_null()).then(pl.struct("run_id", id=name).hash())
        for name in ("span", "parent")
    }
    has_usage = pl.any_horizontal(pl.col("input_tokens", "output_tokens", "cost_usd").is_not_null())
    return rows.with_columns(**keys, trace=pl.col("run_id").hash(), has_usage=has_usage)


def _with_neighbours(groups: Iterator[Spans]) -> Iterator[tuple[Spans, list[pl.DataFrame]]]:
    before, current = None, next(groups, None)
    while current:
        after = next(groups, None)
        yield current, [group.rows for group in (before, current, after) if group]
        before, current = current, after


def _calls(spans: pl.DataFrame, around: list[pl.DataFrame], inherited: list[str]) -> pl.DataFrame:
    columns = ["span", "parent", "is_call", "has_usage", "model", "output_tokens", *inherited]
    traces = spans["trace"].unique().implode()
    related = (rows if rows is spans else rows.filter(pl.col("trace").is_in(traces)) for rows in around)
    family = pl.concat(rows.select(columns).cast({"output_tokens": pl.String}) for rows in related)
    family = family.filter(family["span"].is_last_distinct())
    calls = _without_repeats(spans.filter("is_call"), family.filter("is_call"))
    return _under_asked_names(_with_inherited(calls.drop("has_usage", "trace"), family, inherited))


def _without_repeats(calls: pl.DataFrame, family: pl.DataFrame) -> pl.DataFrame:
    """Two libraries may each record one call, one inside the other. The inner counts, unless it lacks the usage."""
    family = family.select(
        "span", "parent", "has_usage", "output_tokens", pl.col("model").str.replace(_SNAPSHOT_DATE, "")
    )
    pairs = family.join(family, left_on="parent", right_on="span", suffix=":outer")
    differs = [pl.col(name) != pl.col(f"{name}:outer") for name in ("model", "output_tokens")]
    pairs = pairs.filter(pl.col("span") != pl.col("parent"), ~pl.all_horizontal(differs).fill_null(False))
    inner_counts = pl.col("has_usage").any().over("parent") | ~pl.col("has_usage:outer")
    repeats = pairs.select(pl.when(inner_counts).then("parent").otherwise("span")).to_series()
    return calls.filter(~pl.col("span").is_in(repeats.implode()).fill_null(False))


def _with_inherited(calls: pl.DataFrame, family: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Each of these columns from the nearest span above that has it."""
    names = [name for name in names if family[name].count()]
    above = family.select(pl.col("span").alias("parent"), pl.col("parent", *names).name.prefix("above:"))
    for _ in range(_MOST_DEPTH):
        if not calls["parent"].count() or not any(calls[name].has_nulls() for name in names):
            break
        step = calls.select("parent").join(above, on="parent", how="left", maintain_order="left")
        filled = (calls[name].fill_null(step[f"above:{name}"]) for name in names)
        calls = calls.with_columns(*filled, parent=step["above:parent"])
    return calls


def _under_asked_names(calls: pl.DataFrame) -> pl.DataFrame:
    """Some libraries replace the model with the dated one that answered, which a failed call never learns."""
    answered = calls.filter(pl.col("status") == "ok", ~pl.col("is_asked"))["variant"].unique().drop_nulls()
    names = pl.DataFrame({"dated": answered, "asked": answered.str.replace(_SNAPSHOT_DATE, "")})
    names = names.filter(pl.col("asked").is_unique())
    return calls.with_columns(pl.col("variant").replace(names["asked"], names["dated"]).fill_null("unknown"))

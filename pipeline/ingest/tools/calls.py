"""What the exports of model calls have in common: times, costs and failures."""

import polars as pl

from pipeline.config.sources import Source
from pipeline.errors import UserError
from pipeline.ingest.tools.fields import first_of, nulls, only
from pipeline.ingest.values.columns import type_column
from pipeline.ingest.values.names import STATUSES
from pipeline.ingest.values.texts import as_text
from pipeline.ingest.values.typed import AmbiguousCellError, Notation
from pipeline.store.keys import key_of
from pipeline.tables import TABLES

# By the name of the error's class, or words of its message. The first match counts.
_FAILURES = {
    "cancelled": r"cancel|abort|generatorexit|client.?disconnect",
    "timeout": r"time.?out|timed.out|deadline",
    "billing_error": r"budget|billing|payment|insufficient.(quota|credit|fund)",
    "rate_limited": r"rate.?limit|too.?many.?requests|throttl|resource.?exhausted",
    "auth_error": r"authenticat|unauthori[sz]ed|permission.?denied|access.?denied",
    "connection_error": r"connection.?(error|refused|reset)|connect.?error",
    "bad_request": r"bad.?request|invalid.?request|context.?(window|length)|content.?policy|unprocessable",
}
_HTTP_CODE = r"(?i)(?:^|(?:code|status|http)\W{0,3})([45]\d\d)\b"


def statuses(failed: pl.Series, *clues: pl.Series) -> pl.Series:
    """A failed call's comes from the first clue that tells: an error's class, its HTTP code or its message."""
    found = pl.repeat("ok", len(failed), eager=True)
    if not failed.any():
        return found
    of_failures = first_of(*(_status_of(clue.filter(failed)) for clue in clues))
    return found.scatter(failed.arg_true(), of_failures.fill_null("provider_error"))


def _status_of(clues: pl.Series) -> pl.Series:
    """Errors repeat, so each distinct one is looked at once."""
    distinct, clue = clues.drop_nulls().unique().alias("clue"), pl.col("clue")
    if distinct.is_empty():
        return clues
    by_words = [pl.when(clue.str.contains(f"(?i){words}")).then(pl.lit(name)) for name, words in _FAILURES.items()]
    by_code = clue.str.extract(_HTTP_CODE).replace_strict(STATUSES, default=None, return_dtype=pl.String)
    found = distinct.to_frame().select(pl.coalesce(*by_words, by_code)).to_series()
    return clues.replace_strict(distinct, found, default=None, return_dtype=pl.String)


def timing(start: pl.Series, end: pl.Series, source: Source) -> dict[str, pl.Series]:
    """These tools write UTC without saying so. Their own latencies change unit between versions, so none is read."""
    notation = Notation(source.timezone or "UTC", source.date_order)
    try:
        began, ended = (type_column(cells, TABLES["requests"], "time", notation).values for cells in (start, end))
    except AmbiguousCellError as error:
        raise UserError(f"the start time {error}") from None
    # A start that could not be read stays as it is, so that its row is set aside for the right reason.
    time = as_text(began).fill_null(as_text(start)) if began.null_count() > start.null_count() else began
    return {"time": time, "latency_ms": (ended - began).dt.total_microseconds() / 1000}


def known_cost(cost: pl.Series) -> pl.Series:
    """A tool writes 0 for a model that it has no price for."""
    if (plain := cost.cast(pl.Float64, strict=False)).count() == cost.count():
        return only(cost, plain != 0)
    return only(cost, ~cost.str.contains(r"^\D*0*[.,]?0+([eE][-+]?\d+)?\D*$"))


def default_feature(name: pl.Series, tool: str, is_embedding: pl.Series) -> pl.Series:
    """An embedding model is no rival of the chat model beside it, so it gets a feature of its own."""
    name = name.fill_null(tool)
    return (name + " embeddings").zip_with(is_embedding.fill_null(False), name) if is_embedding.any() else name


def link_key(*ids: pl.Series) -> pl.Series:
    """One key for several ids. It is null where the last one is."""
    *scopes, last = (pl.lit(each) for each in ids)
    return pl.select(key_of(pl.concat_str(*(scope.fill_null("") for scope in scopes), last, separator="/"))).to_series()


def labelled(height: int, **concerned: pl.Series) -> pl.Series:
    """In each row, the first of these words that applies."""
    found = (only(nulls(height).fill_null(word), rows) for word, rows in concerned.items() if rows.any())
    return first_of(nulls(height), *found)


def with_empty_output(spent: dict[str, pl.Series], is_embedding: pl.Series) -> dict[str, pl.Series]:
    """An embedding writes no tokens, so its output is known even where it is not stated."""
    output = spent["output_tokens"]
    is_empty = (is_embedding & spent["input_tokens"].is_not_null() & output.is_null()).fill_null(False)
    return spent | {"output_tokens": output.zip_with(~is_empty, pl.Series([0]).cast(output.dtype))}

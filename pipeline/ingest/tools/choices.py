"""The source's own settings, laid over what a tool's reader would choose."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

import polars as pl

from pipeline.config.sources import FILE_NAME, PLACEHOLDER, is_column_of
from pipeline.errors import UserError, did_you_mean
from pipeline.ingest.batch import Chunk
from pipeline.ingest.mapping import Mapping, find, paths_of, spelling
from pipeline.ingest.partitions import partition_of
from pipeline.ingest.tools.fields import first_of, nulls
from pipeline.ingest.tools.notes import Note, counts
from pipeline.ingest.tools.wanted import places_of_named, sought
from pipeline.ingest.values.texts import as_text
from pipeline.store.linking.columns import HAS, SPAN
from pipeline.tables import NUMBER

# Spans lend these to the calls below them, as they do whatever `columns` names.
_INHERITED = ("user_id", "node", "purpose")
# An amount on a parent is its own or a sum, and would be counted again for each call below it.
_NEVER_INHERITED = ("request_id", "time", "status")


@dataclass(frozen=True)
class Extract:
    """What a reader makes of some of a tool's records."""

    rows: pl.DataFrame
    """Under our names, with any `link.*` columns."""
    lines: pl.Series | None
    reach: Callable[[str], pl.Series]
    """Each row's text at a path that the source's settings name."""
    paths: Sequence[str] = ()
    """Into tags and metadata: what the settings could name."""
    notes: Sequence[Note] = field(default_factory=list)


class Choices:
    """Applied to each chunk of one file in turn."""

    def __init__(self, mapping: Mapping, file_name: str = "") -> None:
        self._mapping = mapping
        of_path = partition_of(file_name, mapping.source)
        templated = {*PLACEHOLDER.findall(mapping.source.path_template or ""), FILE_NAME}
        self._of_path = {name: cell for name, cell in of_path.items() if name in templated or name in mapping.paths}
        self._chosen = {spelling(name): name for name in self._of_path if is_column_of(mapping.table, spelling(name))}
        self._chosen |= mapping.renamed
        self._unseen = dict(mapping.renamed)
        self._has_rows = False
        self._paths: dict[str, None] = {}

    def applied(self, chunk: Chunk, extract: Extract) -> Chunk:
        """A named path comes first, then a constant. A call that has neither keeps its default feature and variant."""
        mapping, height = self._mapping, extract.rows.height
        self._paths |= dict.fromkeys(extract.paths)
        self._has_rows |= height > 0
        found = {path: extract.reach(path) for path in sought(mapping) if path not in self._of_path}
        found |= {
            name: nulls(height).fill_null(cell) if cell else nulls(height) for name, cell in self._of_path.items()
        }
        chosen = {ours: self._at(theirs, found, height) for ours, theirs in self._chosen.items()}
        self._unseen = {ours: theirs for ours, theirs in self._unseen.items() if not chosen[ours].count()}
        for name in (name for name in mapping.named if name not in chosen):
            chosen[name] = first_of(*(found[path] for path in places_of_named(name)))
        rows = extract.rows.drop(mapping.constants, strict=False)
        has = self._own_values(rows, chosen) if SPAN in rows.columns else []
        for ours in ("feature", "variant", "evaluation"):
            if ours in chosen and ours in rows.columns and "" not in mapping.values.get(ours, ()):
                chosen[ours] = chosen[ours].fill_null(as_text(rows[ours]))
        for comparison in mapping.condition.comparisons if mapping.condition else ():
            if not is_column_of(mapping.table, spelling(comparison.column)) and found[comparison.column].count():
                chosen[comparison.column] = found[comparison.column]
        rows = rows.drop(column.name for column in rows if height and not column.count())
        rows = rows.with_columns(*(values.alias(ours) for ours, values in chosen.items()), *has)
        return replace(
            chunk,
            cells=rows,
            lines=extract.lines,
            header=[*(name for name in extract.rows.columns if name in mapping.table.columns), *self._paths],
            fixed_header=False,
            mapped=True,
            passed_over=chunk.passed_over + counts(extract.notes, warnings=False),
            not_understood=chunk.not_understood + counts(extract.notes, warnings=True),
        )

    @staticmethod
    def _at(theirs: str, found: dict[str, pl.Series], height: int) -> pl.Series:
        """At one path, at the first of several, or at several joined."""
        if theirs in found:
            return found[theirs]
        values = find(pl.DataFrame({path: found[path] for path in paths_of(theirs) if path in found}), theirs)
        return nulls(height) if values is None else values

    def _own_values(self, rows: pl.DataFrame, chosen: dict[str, pl.Series]) -> list[pl.Series]:
        kinds = self._mapping.table.columns
        values = {name: rows[name] for name in _INHERITED if name in rows.columns} | chosen
        return [
            column.is_not_null().alias(HAS + ours)
            for ours, column in values.items()
            if kinds.get(ours) not in ("amount", "count") and not ours.startswith(NUMBER)
            if ours not in _NEVER_INHERITED
        ]

    def check(self) -> None:
        """After the last chunk: refuse a path that no row had, unless the other files of a pattern may well have it."""
        keys = {path.rpartition(".")[2] for path in self._paths}
        for theirs in self._unseen.values() if self._has_rows else ():
            key = theirs.rpartition(".")[2]
            looks_mistyped = key not in keys and get_close_matches(key, keys, cutoff=0.85)
            if theirs not in self._paths and (looks_mistyped or not self._mapping.source.is_pattern):
                near = did_you_mean(theirs, self._paths) or " Correct the name."
                raise UserError(f"no row has {theirs!r}, which `columns` names.{near}")

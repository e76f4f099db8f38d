"""Parsing and typing many small files at once, since a few rows cost about as much as thousands.

Each function gives a batch for each file that is sure to read as it would alone. The others are left out.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate

import numpy as np
import polars as pl

from pipeline.config.project import Project
from pipeline.config.sources import ROW_NUMBER
from pipeline.errors import UserError
from pipeline.ingest.batch import Batch, Chunk, SourceFile, rejections, with_partition
from pipeline.ingest.conform import Conformer
from pipeline.ingest.filtering import LEFT_OUT
from pipeline.ingest.formats import format_of
from pipeline.ingest.mapping import Mapping
from pipeline.ingest.partitions import partition_of
from pipeline.ingest.readers import delimited
from pipeline.ingest.readers.blocks import TextBlock
from pipeline.ingest.readers.json_file import only_block
from pipeline.ingest.readers.json_lines import chunk_of, first_keys
from pipeline.ingest.tools.by_format import line_reader_of
from pipeline.ingest.tools.notes import Note
from pipeline.ingest.tools.reader import ToolReader

_Shape = tuple[str, ...] | delimited.Dialect  # the first keys of JSON, or how a CSV is written


def parse_together(files: dict[int, SourceFile], mapping: Mapping) -> dict[int, Batch]:
    """For JSON and CSV, where files that begin with the same keys or header can be parsed as one text."""
    tool = line_reader_of(files[min(files)])
    # A word for an empty cell applies only to a file that has the column.
    if not tool and (_needs_its_own_counts(mapping) or any("" in words for words in mapping.values.values())):
        return {}
    alike: dict[tuple[_Shape, tuple[object, ...]], dict[int, TextBlock]] = {}
    for index, file in files.items():
        with suppress(UserError):  # reading it alone will say what is wrong
            if found := _only_block(file, tool):
                block, shape = found
                alike.setdefault((shape, tuple(partition_of(file.name, file.source).items())), {})[index] = block
    batches: dict[int, Batch] = {}
    for (shape, _), group in alike.items():
        with suppress(UserError):
            batches |= _parse(group, files[min(group)], tool, shape)
    return batches


def conform_together(files: dict[int, list[Chunk]], mapping: Mapping, project: Project) -> dict[int, Batch]:
    if _needs_its_own_counts(mapping):
        return {}
    alike: dict[object, dict[int, Chunk]] = {}
    for index, chunks in files.items():
        if len(chunks) == 1 and not (chunk := chunks[0]).unterminated and chunk.cells.height:
            shape = (*chunk.cells.columns, *map(str, chunk.cells.dtypes), *chunk.header, chunk.points_may_group)
            alike.setdefault(shape, {})[index] = chunk
    batches: dict[int, Batch] = {}
    for group in alike.values():
        with suppress(UserError):
            batches |= _conform(group, Conformer(mapping, project))
    return batches


def _needs_its_own_counts(mapping: Mapping) -> bool:
    return ROW_NUMBER in mapping.renamed.values() or mapping.source.where is not None


def _only_block(file: SourceFile, tool: ToolReader | None) -> tuple[TextBlock, _Shape] | None:
    if not tool and format_of(file.name, file.source) in ("csv", "tsv"):
        return delimited.only_block(file)
    block = tool.only_block(file) if tool else only_block(file)
    if block and (keys := first_keys(block.data) if not tool or tool.is_tabular else ("any",)):
        return block, keys
    return None


def _parse(group: dict[int, TextBlock], first: SourceFile, tool: ToolReader | None, shape: _Shape) -> dict[int, Batch]:
    indexes, blocks = list(group), list(group.values())
    starts = _starts(block.line_count for block in blocks)
    lines = pl.Series("line", np.concatenate([block.first_line + np.arange(block.line_count) for block in blocks]))
    text, numbers = b"".join(block.data for block in blocks), pl.int_range(1, len(lines) + 1, eager=True)
    notes: Sequence[Note] = ()
    if tool:
        chunk, notes = tool.rows_in(text, numbers, first)
    elif not isinstance(shape, delimited.Dialect):
        chunk = with_partition(chunk_of(text, numbers, first.mapping), first)
    elif rows_of_all := delimited.chunk_of(text, len(lines), shape):
        chunk = with_partition(rows_of_all, first)
    else:
        return {}

    def of_each(concerned: pl.Series) -> list[int]:
        return concerned.search_sorted(starts).diff(null_behavior="drop").to_list()

    counts, noted = of_each(chunk.numbered()), [(note, of_each(note.lines)) for note in notes]
    batches = {}
    for n, rows in _rows_of_each(chunk, starts, lines, Conformer(first.mapping, first.project)):
        end = blocks[n].end
        left_out = counts[n] - rows.height if first.source.where else 0
        batch = Batch(rows, rejections(), counts[n] - left_out, end and replace(end, rows=counts[n]))
        if left_out:
            batch.passed_over[LEFT_OUT] = left_out
        for note, its_counts in noted:
            if its_counts[n]:
                (batch.not_understood if note.is_warning else batch.passed_over)[note.text] += its_counts[n]
        batches[indexes[n]] = batch
    return batches


def _conform(group: dict[int, Chunk], conformer: Conformer) -> dict[int, Batch]:
    indexes, chunks = list(group), list(group.values())
    starts = _starts(chunk.cells.height for chunk in chunks)
    lines = pl.concat([chunk.numbered() for chunk in chunks], rechunk=True)
    cells = pl.concat([chunk.cells for chunk in chunks], rechunk=True)
    whole = replace(chunks[0], cells=cells, lines=None, rejected=rejections())
    batches = {}
    for n, rows in _rows_of_each(whole, starts, lines, conformer):
        chunk = chunks[n]
        end = chunk.end and replace(chunk.end, rows=chunk.rows_read)
        batches[indexes[n]] = Batch(
            rows,
            chunk.rejected,
            chunk.rows_read,
            end,
            passed_over=chunk.passed_over,
            not_understood=chunk.not_understood,
        )
    return batches


def _starts(sizes: Iterable[int]) -> pl.Series:
    return pl.Series(list(accumulate(sizes, initial=1)))


def _rows_of_each(
    chunk: Chunk, starts: pl.Series, lines: pl.Series, conformer: Conformer
) -> Iterator[tuple[int, pl.DataFrame]]:
    """The place and the rows of each file without a fault.

    The chunk is numbered across the files, which begin at `starts`. `lines` has each number's line in its own file.
    """
    whole = conformer.conform(chunk)
    if conformer.notation.inferred or whole.not_understood != chunk.not_understood:
        return
    bounds = whole.rows["line"].search_sorted(starts).to_list()
    faults = whole.rejected["line"].search_sorted(starts).to_list()
    rows = whole.rows.with_columns(lines.gather(whole.rows["line"] - 1)).rechunk()
    for n in range(len(starts) - 1):
        if faults[n] == faults[n + 1]:
            yield n, rows.slice(bounds[n], bounds[n + 1] - bounds[n])

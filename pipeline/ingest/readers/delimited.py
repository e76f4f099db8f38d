"""CSV and TSV, with whatever separator the header shows."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pipeline.errors import UserError
from pipeline.ingest import limits
from pipeline.ingest.batch import Chunk, SourceFile, rejections
from pipeline.ingest.mapping import spelling
from pipeline.ingest.readers.blocks import (
    HEAD_BYTES,
    TextBlock,
    blocks_of,
    count_of,
    head_of,
    is_utf8,
    positions_of,
    whole_block,
)
from pipeline.ingest.readers.headers import ROWS_SEARCHED, best_header, distinct_names, is_data

_SEPARATORS = (",", ";", "\t", "|")
_NULLS = ["", "NULL", "\\N"]  # how databases export an empty cell
_MARK = "\x01"
_UNCLOSED = "the row has a quote that is not closed"

csv.field_size_limit(limits.LINE_BYTES)


@dataclass(frozen=True)
class Dialect:
    separator: str
    names: tuple[str, ...]
    header_end: int
    """The last line of the header."""
    fewest_cells: int
    """People leave out empty cells at the end of a row. In a log of requests, that would pass for status `ok`."""
    is_log: bool


@dataclass
class _Rows:
    """Rows parsed one at a time, because their quotes or their number of cells are irregular."""

    dialect: Dialect
    cells: list[list[str | None]]
    lines: list[int]
    rejected: list[tuple[int, str]]

    def add(self, line: int, row: list[str], fewest: int) -> None:
        width = len(self.dialect.names)
        if not "".join(row).strip() or row == ["```"]:
            return
        if len(row) < fewest or "".join(row[width:]).strip():
            fix = "Put quotes around a cell that holds the separator" if len(row) > width else "It may be cut short"
            self.rejected.append((line, f"the row has {len(row)} cells, but the header has {width}. {fix}"))
        else:
            cells = [None if cell in _NULLS else cell for cell in row[:width]]
            self.cells.append(cells + [None] * (width - len(cells)))
            self.lines.append(line)

    def added_to(self, cells: pl.DataFrame, lines: pl.Series) -> tuple[pl.DataFrame, pl.Series]:
        """These rows among others, in the order of their lines."""
        if not self.lines:
            return cells, lines
        lines = pl.concat([lines, pl.Series(self.lines, dtype=pl.Int64)])
        cells = pl.concat([cells, pl.DataFrame(self.cells, cells.schema, orient="row")])
        return cells[lines.arg_sort()], lines.sort()


def read(file: SourceFile) -> Iterator[Chunk]:
    if dialect := _dialect_of(file, head_of(file)):
        yield from _chunks(file, dialect)


def only_block(file: SourceFile) -> tuple[TextBlock, Dialect] | None:
    """All of a small file below its header, if its last row is whole."""
    block = whole_block(file)
    if block is None or b"\0" in block.data[:8]:
        return None
    dialect = _dialect_of(file, block.data[:HEAD_BYTES])
    if dialect is None or not (block := _below_header(block, dialect)).line_count or block.data.count(b'"') % 2:
        return None
    return block, dialect


def chunk_of(data: bytes, line_count: int, dialect: Dialect) -> Chunk | None:
    """The rows of several files. None if a stray quote could join a row of one to a row of the next."""
    if not _are_tidy(positions_of(b'"', data), data, dialect.separator.encode()):
        return None
    return _chunk(TextBlock(data, 1, line_count, None), dialect, more_may_follow=False)[0]


def _chunks(file: SourceFile, dialect: Dialect) -> Iterator[Chunk]:
    carried: TextBlock | None = None
    for block in blocks_of(file, min(limits.BLOCK_LINES, limits.BLOCK_CELLS // len(dialect.names))):
        block = _below_header(block, dialect)
        if carried:
            count = carried.line_count + block.line_count
            block = replace(block, data=carried.data + block.data, first_line=carried.first_line, line_count=count)
        chunk, carried = _chunk(block, dialect, more_may_follow=True)
        yield chunk
    if carried:
        yield _after_an_open_quote(carried, dialect)


def _after_an_open_quote(block: TextBlock, dialect: Dialect) -> Chunk:
    """If whole rows follow, the quote was a stray. Otherwise its cell is still being written."""
    separators = (line.count(dialect.separator.encode()) for line in block.data.split(b"\n")[1:])
    if block.line_count > 1000 or len(dialect.names) - 1 in separators:
        return _chunk(block, dialect, more_may_follow=False)[0]
    return Chunk(pl.DataFrame(), rejected=rejections([(block.first_line, _UNCLOSED)]), unterminated=True)


def _dialect_of(file: SourceFile, head: bytes) -> Dialect | None:
    text = head.decode(errors="replace")
    first_name = spelling(re.split("[,;\t|]", text, maxsplit=1)[0].strip('"'))
    has_begun = first_name and any(name.startswith(first_name) for name in file.mapping.headers)
    if len(text) < 10_000 and (not text.strip() or (has_begun and "\n" not in text)):
        return None  # nothing yet, or a header that is still being written
    lines = [line + "\n" for line in text.split("\n", 4 * ROWS_SEARCHED)[: 4 * ROWS_SEARCHED]]
    candidates: list[tuple[tuple[int, ...], str, list[str], int]] = []
    for separator in _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        first = next(reader)
        # The usual case, settled without looking further.
        if len(first) > 1 and 2 * sum(map(file.mapping.wants, first)) > max(len(first), 4):
            candidates = [((0,), separator, first, reader.line_num)]
            break
        rows = [(first, reader.line_num), *((row, reader.line_num) for row in islice(reader, ROWS_SEARCHED))]
        score, index = best_header([row for row, _ in rows], file.mapping)
        candidates.append((score, separator, *rows[index]))
    _, separator, header, header_end = max(candidates, key=lambda candidate: candidate[0])
    if not header:
        raise UserError(f"there is no header row in its first {ROWS_SEARCHED} lines.")
    named = max((n for n, name in enumerate(header, 1) if name.strip()), default=1)
    fewest = named if file.table.name == "requests" else 1
    is_log = file.table.name not in ("routing", "cards", "pins")
    return Dialect(separator, tuple(distinct_names(header)), header_end, fewest, is_log)


def _below_header(block: TextBlock, dialect: Dialect) -> TextBlock:
    above = min(dialect.header_end - block.first_line + 1, block.line_count)
    if above <= 0:
        return block
    data = block.data.split(b"\n", above)[-1]
    return replace(block, data=data, first_line=block.first_line + above, line_count=block.line_count - above)


def _chunk(block: TextBlock, dialect: Dialect, *, more_may_follow: bool) -> tuple[Chunk, TextBlock | None]:
    """The block's rows, and its last lines if they stop inside a quoted cell."""
    rows, rest = _Rows(dialect, [], [], []), block
    cells, lines = pl.DataFrame(schema=dict.fromkeys(dialect.names, pl.String)), pl.Series(dtype=pl.Int64)
    if not block.data.lstrip(f" \n{dialect.separator}".encode()):
        rest = replace(block, data=b"")
    elif not block.unterminated and (tidy := _tidy_rows(block, rows)):
        cells, lines, rest = tidy
    carried = _row_by_row(rest, rows, more_may_follow)
    cells, lines = rows.added_to(cells, lines)
    if (wanted := is_data(cells)) is not None:
        cells, lines = cells.filter(wanted), lines.filter(wanted)
    return Chunk(
        cells,
        lines,
        rejections(rows.rejected),
        fixed_header=True,
        points_may_group=dialect.separator == ";",
        end=None if carried else block.end,
        unterminated=block.unterminated and cells.height + len(rows.rejected) == 1,
    ), carried


def _tidy_rows(block: TextBlock, rows: _Rows) -> tuple[pl.DataFrame, pl.Series, TextBlock] | None:
    """The cells that Polars can parse, their lines, and the last lines if they stop inside a quoted cell."""
    dialect, data, separator = rows.dialect, block.data, rows.dialect.separator.encode()
    if data.startswith((b"x^", b"x\x01")):  # Polars would take it for compressed data
        return None
    # With the right number of separators in all, a short row would need a long one, which Polars refuses.
    if b'"' not in data and count_of(separator, data) == block.line_count * (len(dialect.names) - 1):
        with suppress(pl.exceptions.PolarsError):
            cells = _parsed(data, dialect.names, dialect.separator, is_ragged=False)
            if cells.height == block.line_count:
                return cells, block.numbers, replace(block, data=b"")
    quotes, line_ends = positions_of(b'"', data), positions_of(b"\n", data)
    # A row ends with the first line that leaves no quote open. These have an entry for what follows the last row too.
    first_lines = np.append(0, np.flatnonzero(quotes.searchsorted(line_ends) % 2 == 0) + 1)
    starts, done = np.append(0, line_ends + 1)[first_lines], int(first_lines[-1])
    if not done or not _are_tidy(quotes[quotes < starts[-1]], data, separator):
        return None
    cells, regular = _marked_rows(data[: starts[-1]], dialect, spans_lines=done >= len(first_lines))
    lines = pl.Series(block.first_line + first_lines[:-1])
    if not regular.all():
        for index in (~regular).arg_true():
            text = data[starts[index] : starts[index + 1]].decode(errors="replace")
            rows.add(lines[index], next(csv.reader([text], delimiter=dialect.separator)), dialect.fewest_cells)
        cells, lines = cells.filter(regular), lines.filter(regular)
    return cells, lines, TextBlock(data[starts[-1] :], block.first_line + done, block.line_count - done, None)


def _are_tidy(quotes: NDArray[np.int64], data: bytes, separator: bytes) -> bool:
    """Whether each of these quotes opens a cell, closes one, or is doubled."""
    text = np.frombuffer(data, np.uint8)  # before the first byte comes the last, which is a line end
    beside = np.append(text[quotes[::2] - 1], text[quotes[1::2] + 1])
    return not beside.tobytes().translate(None, b'"\n' + separator)


def _marked_rows(data: bytes, dialect: Dialect, *, spans_lines: bool) -> tuple[pl.DataFrame, pl.Series]:
    """The cells, and which rows have the right number of them, as a mark added to each line shows."""
    ending = f"{dialect.separator}{_MARK}\n"
    frame = _parsed(data.replace(b"\n", ending.encode()), [*dialect.names, _MARK], dialect.separator, is_ragged=True)
    regular = frame[_MARK].eq_missing(_MARK)
    if not regular.all():
        marks = [pl.nth(n).eq_missing(_MARK) for n in range(dialect.fewest_cells, frame.width)]
        regular = frame.select(pl.any_horizontal(marks)).to_series()
        frame = frame.with_columns(pl.all().replace(_MARK, None))
    columns = frame.get_columns()[:-1]
    for place, column in enumerate(columns if spans_lines else ()):
        if column.str.contains(_MARK, literal=True).any():
            columns[place] = column.str.replace_all(ending, "\n", literal=True)
    return pl.DataFrame(columns), regular


def _parsed(data: bytes, names: Sequence[str], separator: str, *, is_ragged: bool) -> pl.DataFrame:
    # Looking for nulls and for bad text each double the time, so they are asked for only where they may occur.
    return pl.read_csv(
        data,
        has_header=False,
        separator=separator,
        schema=dict.fromkeys(names, pl.String),
        null_values=_NULLS if b"N" in data or b'"' in data else None,
        encoding="utf8" if is_utf8(data) else "utf8-lossy",
        truncate_ragged_lines=is_ragged,
        extra_columns="ignore" if is_ragged else "raise",
        missing_columns="insert" if is_ragged else "raise",
    )


def _row_by_row(block: TextBlock, rows: _Rows, more_may_follow: bool) -> TextBlock | None:
    """For stray quotes. A quote that never closes costs its own line and no other."""
    dialect = rows.dialect
    lines = [line + "\n" for line in block.data.decode(errors="replace").split("\n")[:-1]]
    fewest = len(dialect.names) if block.unterminated and dialect.is_log else dialect.fewest_cells
    done = 0
    while done < len(lines):
        start, following = done, (lines[n] for n in range(done, len(lines)))
        reader = csv.reader(following, delimiter=dialect.separator, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                rows.add(block.first_line + done, row, fewest)
                done = start + reader.line_num
        except csv.Error as error:
            if more_may_follow and "end of data" in str(error) and len(lines) - done <= limits.CELL_LINES:
                rest = "".join(lines[done:]).encode()
                return TextBlock(rest, block.first_line + done, len(lines) - done, None)
            # The line that broke the row may start a good one. Those before it are not searched again.
            resume_at = max(start + reader.line_num - 1, done + 1)
            for index in range(done, resume_at):
                _add_alone(lines[index], block.first_line + index, rows, fewest)
            done = resume_at
    return None


def _add_alone(line: str, number: int, rows: _Rows, fewest: int) -> None:
    """Text after a closing quote is harmless when the quotes pair up, as in `"a" ,b`."""
    if line.count('"') % 2:
        rows.rejected.append((number, _UNCLOSED))
    else:
        rows.add(number, next(csv.reader([line], delimiter=rows.dialect.separator, skipinitialspace=True)), fewest)

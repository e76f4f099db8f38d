"""CSV and TSV, with whatever separator the header shows."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl

from pipeline.errors import UserError
from pipeline.ingest import limits
from pipeline.ingest.batch import Chunk, SourceFile, rejections
from pipeline.ingest.mapping import spelling
from pipeline.ingest.prefetch import prefetch
from pipeline.ingest.readers.blocks import TextBlock, blocks_of, count_of, head_of, lines_of
from pipeline.ingest.readers.headers import ROWS_SEARCHED, best_header, distinct_names, is_data

_SEPARATORS = (",", ";", "\t", "|")
_NULLS = ["", "NULL", "\\N"]  # how databases export an empty cell
_MARK = "\x01"
_UNCLOSED = "the row has a quote that is not closed"

csv.field_size_limit(limits.LINE_BYTES)


@dataclass(frozen=True)
class _Layout:
    separator: str
    names: list[str]
    header_end: int
    """The last line of the header."""
    fewest_cells: int
    """People leave out empty cells at the end of a row. In a log of requests, that would pass for status `ok`."""
    is_log: bool


@dataclass
class _Rows:
    """Rows parsed one at a time, because they are not one tidy line each."""

    layout: _Layout
    cells: list[list[str | None]]
    lines: list[int]
    rejected: list[tuple[int, str]]

    def add(self, line: int, row: list[str], fewest: int) -> None:
        width = len(self.layout.names)
        if not "".join(row).strip() or row == ["```"]:
            return
        if len(row) < fewest or "".join(row[width:]).strip():
            fix = "Put quotes around a cell that holds the separator" if len(row) > width else "It may be cut short"
            self.rejected.append((line, f"the row has {len(row)} cells, but the header has {width}. {fix}"))
        else:
            cells = [None if cell in _NULLS else cell for cell in row[:width]]
            self.cells.append(cells + [None] * (width - len(cells)))
            self.lines.append(line)

    def frame(self) -> pl.DataFrame:
        frame = pl.DataFrame(self.cells, dict.fromkeys(self.layout.names, pl.String), orient="row")
        return frame.with_columns(pl.Series(_MARK, self.lines, pl.Int64))


def read(file: SourceFile) -> Iterator[Chunk]:
    layout = _layout_of(file)
    if layout:
        yield from prefetch(_chunks(file, layout))


def _chunks(file: SourceFile, layout: _Layout) -> Iterator[Chunk]:
    carried: TextBlock | None = None
    for block in blocks_of(file, min(limits.BLOCK_LINES, limits.BLOCK_CELLS // len(layout.names))):
        block = _below_header(block, layout)
        if carried:
            count = carried.line_count + block.line_count
            block = replace(block, data=carried.data + block.data, first_line=carried.first_line, line_count=count)
        chunk, carried = _chunk(block, layout, more_may_follow=True)
        yield chunk
    if carried:
        yield _after_an_open_quote(carried, layout)


def _after_an_open_quote(block: TextBlock, layout: _Layout) -> Chunk:
    """If whole rows follow, the quote was a stray. Otherwise its cell is still being written."""
    separators = (line.count(layout.separator.encode()) for line in block.data.split(b"\n")[1:])
    if block.line_count > 1000 or len(layout.names) - 1 in separators:
        return _chunk(block, layout, more_may_follow=False)[0]
    return Chunk(pl.DataFrame(), rejected=rejections([(block.first_line, _UNCLOSED)]), unterminated=True)


def _layout_of(file: SourceFile) -> _Layout | None:
    text = head_of(file).decode(errors="replace")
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
    return _Layout(separator, distinct_names(header), header_end, fewest, is_log)


def _below_header(block: TextBlock, layout: _Layout) -> TextBlock:
    above = min(layout.header_end - block.first_line + 1, block.line_count)
    if above <= 0:
        return block
    data = block.data.split(b"\n", above)[-1]
    return replace(block, data=data, first_line=block.first_line + above, line_count=block.line_count - above)


def _chunk(block: TextBlock, layout: _Layout, *, more_may_follow: bool) -> tuple[Chunk, TextBlock | None]:
    """The block's rows, and its last lines if they stop inside a quoted cell."""
    rows, carried = _Rows(layout, [], [], []), None
    if not block.data.lstrip(f" \n{layout.separator}".encode()):
        frame = rows.frame()
    elif block.unterminated or (tidy := _one_row_a_line(block, rows)) is None:
        rows = _Rows(layout, [], [], [])
        carried = _row_by_row(block, rows, more_may_follow)
        frame = rows.frame()
    else:
        frame = tidy
    cells = frame.drop(_MARK)
    if (wanted := is_data(cells)) is not None:
        frame, cells = frame.filter(wanted), cells.filter(wanted)
    return Chunk(
        cells,
        frame[_MARK],
        rejections(rows.rejected),
        fixed_header=True,
        points_may_group=layout.separator == ";",
        end=None if carried else block.end,
        unterminated=block.unterminated and cells.height + len(rows.rejected) == 1,
    ), carried


def _one_row_a_line(block: TextBlock, rows: _Rows) -> pl.DataFrame | None:
    """Polars parses the block. A mark added to each line shows which rows have the right number of cells."""
    layout = rows.layout
    separator = layout.separator.encode()
    if block.data.startswith((b"x^", b"x\x01")):  # Polars would take it for compressed data
        return None
    if b'"' in block.data and not _has_tidy_quotes(block.data, layout.separator):
        return None
    # With the right number of separators in all, a short row would need a long one, which Polars refuses.
    if b'"' not in block.data and count_of(separator, block.data) == block.line_count * (len(layout.names) - 1):
        with suppress(pl.exceptions.PolarsError):
            frame = _parsed(block.data, layout.names, layout.separator, is_ragged=False)
            if frame.height == block.line_count:
                return frame.with_columns(block.numbers.alias(_MARK))
    marked = block.data.replace(b"\n", separator + _MARK.encode() + b"\n")
    frame = _parsed(marked, [*layout.names, _MARK], layout.separator, is_ragged=True)
    regular = frame[_MARK].eq_missing(_MARK)
    if not regular.all():
        marks = [pl.nth(n).eq_missing(_MARK) for n in range(layout.fewest_cells, frame.width)]
        regular = frame.select(pl.any_horizontal(marks)).to_series()
        frame = frame.with_columns(pl.all().replace(_MARK, None))
    frame = frame.with_columns(block.numbers.alias(_MARK))
    if regular.all():
        return frame
    lines = block.data.split(b"\n")
    for index in (~regular).arg_true().to_list():
        if lines[index].strip():
            row = next(csv.reader([lines[index].decode(errors="replace")], delimiter=layout.separator))
            rows.add(block.first_line + index, row, layout.fewest_cells)
    return pl.concat([frame.filter(regular), rows.frame()]).sort(_MARK)


def _parsed(data: bytes, names: list[str], separator: str, *, is_ragged: bool) -> pl.DataFrame:
    # Looking for nulls and for bad text each double the time, so they are asked for only where they may occur.
    return pl.read_csv(
        data,
        has_header=False,
        separator=separator,
        schema=dict.fromkeys(names, pl.String),
        null_values=_NULLS if b"N" in data or b'"' in data else None,
        encoding="utf8" if data.isascii() else "utf8-lossy",
        truncate_ragged_lines=is_ragged,
        extra_columns="ignore" if is_ragged else "raise",
        missing_columns="insert" if is_ragged else "raise",
    )


def _has_tidy_quotes(data: bytes, separator: str) -> bool:
    """Whether every quote opens or closes a whole cell on its own line."""
    if not _is_utf8(data):
        return False
    cell = rf'(?:"(?:[^"]|"")*"|[^"{separator}]*)'
    return bool(lines_of(data).str.contains(rf"^{cell}(?:[{separator}]{cell})*$").all())


def _is_utf8(data: bytes) -> bool:
    return data.isascii() or "\ufffd" not in data.decode(errors="replace")


def _row_by_row(block: TextBlock, rows: _Rows, more_may_follow: bool) -> TextBlock | None:
    """For cells that span lines, and stray quotes. A quote that never closes costs its own line and no other."""
    layout = rows.layout
    lines = [line + "\n" for line in block.data.decode(errors="replace").split("\n")[:-1]]
    fewest = len(layout.names) if block.unterminated and layout.is_log else layout.fewest_cells
    done = 0
    while done < len(lines):
        start, following = done, (lines[n] for n in range(done, len(lines)))
        reader = csv.reader(following, delimiter=layout.separator, skipinitialspace=True, strict=True)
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
        rows.add(number, next(csv.reader([line], delimiter=rows.layout.separator, skipinitialspace=True)), fewest)

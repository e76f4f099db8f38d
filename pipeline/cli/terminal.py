"""Printing. Names and messages come from users' data, so they are never read as markup or as terminal escapes."""

import os
import re
import sys
from collections.abc import Collection, Iterable, Sequence

import typer

# Control characters but for tab and newline, and the marks that reverse the direction of the text after them.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spells out each control character, as in `\\x1b`."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(text: str = "", *, colour: str | None = None, bold: bool = False) -> None:
    typer.secho(printable(text), fg=colour, bold=bold or None)


def complain(text: str, *, trace: str = "") -> None:
    """`trace` is the traceback of an unexpected error, shown only on request."""
    if trace:
        text = f"{trace}{text}" if os.environ.get("READOUT_DEBUG") else f"{text} (READOUT_DEBUG=1 shows the traceback)"
    typer.secho(printable(text), fg="red", err=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], *, right: Collection[int] = ()) -> None:
    """Prints aligned columns, of which those numbered in `right` hold figures. No cell is ever cut short."""
    from rich.cells import cell_len

    lines = [[" ".join(printable(cell).splitlines()).expandtabs(1) for cell in row] for row in (headers, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [gaps[place] + cell if place in right else cell + gaps[place] for place, cell in enumerate(line)]
        say("  ".join(cells).rstrip(), bold=number == 0)


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()

"""A diff as text for a terminal, or as Markdown for a pull request."""

import re
from collections.abc import Iterator
from itertools import groupby

from reports.models.changes import HEADINGS, Changes, ReportChange

# What Markdown or GitHub would act on: markup, entities, maths, emoji codes and the makings of a link.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)(?!\d\d)|(?<=www)\.", re.IGNORECASE)
# A backslash does not stop GitHub from notifying @someone or linking to #1, but an invisible joiner does.
_MENTION = re.compile(r"(?<=[@#])(?=\w)")


def as_text(changes: Changes, most: int | None) -> str:
    """`most` limits the figures listed. Every change of another kind is always there."""
    lines = [f"{_sides(changes)}: {changes.summary}", *_causes(changes)]
    for heading, shown, more in _sections(changes, most):
        lines += ["", heading]
        lines += [f"{'!' if change.alarming else ' '} {_one_line(change.sentence)}" for change in shown]
        lines += [f"  {more}"] if more else []
    return "\n".join(lines)


def as_markdown(changes: Changes, most: int | None) -> str:
    lines = ["## Changes to the reports", "", f"{_escaped(_sides(changes))}: **{changes.summary}**"]
    for cause in _causes(changes):
        lines += ["", _escaped(cause)]
    for heading, shown, more in _sections(changes, most):
        lines += ["", f"### {heading}", "", "| Report | What | Change |", "|---|---|---|", *map(_row, shown)]
        lines += ["", more] if more else []
    return "\n".join(lines)


def _sides(changes: Changes) -> str:
    return f"From {changes.old} to {changes.new}" if changes.old else f"First snapshot, {changes.new}"


def _causes(changes: Changes) -> list[str]:
    if changes.causes is None:
        return []
    same = [cause for cause in ("data", "configuration", "version") if cause not in changes.causes]
    return [*changes.notes, *([f"Unchanged: {', '.join(same)}."] if same else [])]


def _sections(changes: Changes, most: int | None) -> Iterator[tuple[str, list[ReportChange], str]]:
    for kind, group in groupby(changes.changes, lambda change: change.kind):
        every = list(group)
        shown = every[:most] if kind == "figure" else every
        hidden = len(every) - len(shown)
        yield HEADINGS[kind], shown, f"… and {hidden:,} more, which `--all` lists." if hidden else ""


def _row(change: ReportChange) -> str:
    text = _escaped(change.text)
    cells = _escaped(change.report), _escaped(" › ".join(change.subject)), f"**{text}**" if change.alarming else text
    return f"| {' | '.join(cells)} |"


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _escaped(text: str) -> str:
    return _MENTION.sub("&#8288;", _MARKUP.sub(r"\\\g<0>", _one_line(text)))

"""Writes a dashboard as YAML, keeping the comments, key order and quoting of the file that it replaces.

A round-trip parser ties a comment to the value before it, so a chart's comment would stay behind when the chart moves.
Here each value remembers the line that it came from, and the comments of that line follow it.
"""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import CollectionNode, MappingNode, Node, ScalarNode, SequenceNode

from pipeline.config.yaml_text import parse_yaml
from pipeline.errors import UserError

_TAG = "tag:yaml.org,2002:"
_COMMENT = re.compile(r"\s*(?<!\S)#.*")


def to_yaml(content: dict[str, Any], with_defaults: dict[str, Any], old_text: str = "") -> str:
    """`with_defaults` also has the keys that `content` leaves out, which stay where the old text spells them out."""
    newline = "\r\n" if "\r\n" in old_text else "\n"
    old_text = old_text.replace("\r\n", "\n")
    try:
        parse_yaml(old_text, "")  # This applies the limits on aliases and depth.
        old = _yaml().compose(old_text)
    except (UserError, YAMLError):
        old = None
    new, stream = _node(content, with_defaults, old), io.StringIO()
    _yaml().serialize(new, stream)
    return _with_comments(stream.getvalue(), new, old_text, old).replace("\n", newline)


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 2**20  # A comment can follow a value only if the value is on one line.
    return yaml


def _node(value: Any, with_defaults: Any, old: Node | None) -> Node:
    """The value as a node, written as `old` was and with its `start_mark`."""
    mark = old.start_mark if old else None
    is_inline = isinstance(old, CollectionNode) and bool(old.flow_style) and old.end_mark.line == old.start_mark.line
    if isinstance(value, dict):
        entries = {key.value: (key, node) for key, node in old.value} if isinstance(old, MappingNode) else {}
        spelled_out = [key for key, (_, node) in entries.items() if node.value == str(with_defaults.get(key))]
        pairs = []
        for key in entries | value:
            if key in value or (key in spelled_out and key in with_defaults):
                old_key, old_value = entries.get(key, (None, None))
                full = with_defaults.get(key, value.get(key))
                pairs.append((_node(key, key, old_key), _node(value.get(key, full), full, old_value)))
        return MappingNode(f"{_TAG}map", pairs, mark, flow_style=is_inline)
    if isinstance(value, list):
        if isinstance(old, ScalarNode) and value == [old.value]:
            return _node(value[0], value[0], old)
        olds = _matched(value, old.value if isinstance(old, SequenceNode) else [])
        items = [_node(*each) for each in zip(value, with_defaults, olds, strict=True)]
        is_new_list_of_text = not isinstance(old, SequenceNode) and all(isinstance(item, str) for item in value)
        return SequenceNode(f"{_TAG}seq", items, flow_style=is_inline or is_new_list_of_text)
    if not isinstance(value, str):
        return ScalarNode(_TAG + ("null" if value is None else "int"), "" if value is None else str(value), mark)
    style = old.style if isinstance(old, ScalarNode) else None
    # Our reader takes these words in any case, and stumbles on these signs, which the writer would not foresee.
    is_special = value.lower() in ("true", "false", "null") or re.search(r"^[:?]|:\?", value)
    needs_quotes = not value.isprintable() or (is_special and not style)
    is_block = style in ("|", ">") and value.replace("\n", "").isprintable()
    return ScalarNode(f"{_TAG}str", value, mark, style='"' if needs_quotes and not is_block else style)


def _matched(items: list[Any], olds: list[Node]) -> list[Node | None]:
    """The old node that each item comes from: the same text, or the chart that is most like it."""
    if not any(isinstance(item, dict) for item in items):
        by_text = {old.value: old for old in olds if isinstance(old, ScalarNode)}
        kept = set(items)
        edited = (old for text, old in by_text.items() if text not in kept)
        return [by_text.get(item) or next(edited, None) for item in items]
    charts = {place: _plain(old) for place, old in enumerate(olds) if isinstance(old, MappingNode)}

    def likeness(pair: tuple[int, int]) -> int:
        item, chart = items[pair[0]], charts[pair[1]]
        return sum(
            10 if key == "title" else 1 for key in item if key in chart and item[key] in (chart[key], [chart[key]])
        )

    found: dict[int, int] = {}
    for new, old in sorted(filter(likeness, product(range(len(items)), charts)), key=likeness, reverse=True):
        if new not in found and old not in found.values():
            found[new] = old
    return [olds[found[place]] if place in found else None for place in range(len(items))]


def _plain(node: Node) -> Any:
    if isinstance(node, MappingNode):
        return {key.value: _plain(value) for key, value in node.value}
    return list(map(_plain, node.value)) if isinstance(node, SequenceNode) else node.value


def _walk(node: Node) -> Iterator[Node]:
    """Each mapping and scalar, in order. Lists are left out, since one starts on its first item's line."""
    if not isinstance(node, SequenceNode):
        yield node
    if not isinstance(node, ScalarNode):
        for child in node.value:
            for part in child if isinstance(child, tuple) else [child]:
                yield from _walk(part)


def _with_comments(text: str, new: Node, old_text: str, old: Node | None) -> str:
    """The text of `new`, with each comment beside the value that it was beside, or at the end if that is gone."""
    if old is None:
        return text
    moved: dict[int, int] = {}
    for node, written in zip(_walk(new), _walk(_yaml().compose(text)), strict=True):
        if node.start_mark:
            moved.setdefault(node.start_mark.line, written.start_mark.line)
    lines, comments = text.split("\n")[:-1], list(_comments(old_text, old))
    around: dict[tuple[str, int | None], list[str]] = defaultdict(list)
    for side, line, comment in comments:
        around[(side, moved[line]) if line in moved else ("end", None)].append(comment)
    commented = [
        each
        for place, line in enumerate(lines)
        for each in (*around["above", place], line + "".join(around["beside", place]), *around["below", place])
    ]
    result = "\n".join([*commented, *(each.strip() for each in around["end", None] if each.strip()), ""])
    # Next to text of several lines, a comment can become a part of that text. The top of the file is always safe.
    is_same = parse_yaml(result, "").value == parse_yaml(text, "").value
    return result if is_same else "".join(f"{each.strip()}\n" for _, _, each in comments if each.strip()) + text


def _comments(text: str, root: Node) -> Iterator[tuple[str, int, str]]:
    """Each comment and blank line, after the side on which it stands and the line that it belongs to."""
    masked, starts, inside_text = list(text), set(), set[int]()
    for node in _walk(root):
        starts.add(node.start_mark.line)
        if isinstance(node, ScalarNode):
            start, end = node.start_mark.index, node.end_mark.index
            start = text.find("\n", start) if node.style in ("|", ">") else start
            masked[start:end] = re.sub(r"[^\n]", "x", text[start:end])
            inside_text.update(range(node.start_mark.line, node.end_mark.line))
    lines, bare_lines = text.rstrip().split("\n"), "".join(masked).split("\n")
    last, waiting = -1, list[str]()
    for number, (line, bare) in enumerate(zip(lines, bare_lines, strict=False)):
        comment = line[found.start() :] if (found := _COMMENT.search(bare)) else ""
        if number in starts:
            # A comment that is indented further than the next value closes the one before it.
            while waiting and last >= 0 and _indent(waiting[0]) > _indent(line):
                yield "below", last, waiting.pop(0)
            yield from (("above", number, each) for each in waiting)
            last, waiting = number, []
            if comment:
                yield "beside", number, comment
        elif comment or not (line.strip() or number in inside_text):
            waiting.append(comment)
    yield from (("below", last if _indent(each) else -1, each) for each in waiting)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())

"""YAML as people mean it: `no`, `007` and `1.10` keep their spelling, and a repeated key is a mistake."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import yaml

from pipeline.errors import UserError

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000

Place = tuple[str | int, ...]

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,99}")
_FRACTIONAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+([eE][-+]?[0-9]{1,2})?|[eE]-[0-9]{1,2})")
_HINTS = {
    "\t": "Indent with spaces, not tabs.",
    "\u00a0": "There is a no-break space, as in text copied from a web page. Type a plain space instead.",
    "```": "Remove the ``` lines.",
    "${": 'Inside { } or [ ], put quotes around "${NAME}".',
    "\\": "Write paths with / instead of \\.",
    "*": 'Put quotes around a value that starts with *, as in "*.csv".',
}


class WrittenNumber(float):
    """A number that remembers its spelling, for when it turns out to be a name such as version 1.10."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return str(self.text)


@dataclass(frozen=True)
class Document:
    name: str
    value: Any
    lines: dict[Place, int]

    def line_of(self, place: Place) -> int | None:
        """The line of a key or list item, or else of the nearest thing that holds it."""
        return next((self.lines[place[:n]] for n in range(len(place), -1, -1) if place[:n] in self.lines), None)


def parse_yaml(data: bytes | str, name: str) -> Document:
    """A file of one document. Its value is None if the file is empty."""
    documents = [document for document in parse_yaml_documents(data, name) if document.value is not None]
    if len(documents) > 1:
        raise UserError(f"{name}, line {documents[1].line_of(())}: a second document starts here. Remove the `---`.")
    return documents[0] if documents else Document(name, None, {})


def parse_yaml_documents(data: bytes | str, name: str, *, lines_to_depth: int = MAX_DEPTH) -> list[Document]:
    events = yaml.parse(data, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    builder = _Builder(events, name, lines_to_depth)
    try:
        return [builder.document() for event in events if isinstance(event, yaml.DocumentStartEvent)]
    except yaml.MarkedYAMLError as error:
        raise UserError(_syntax_message(error, data, name)) from None
    except (yaml.YAMLError, UnicodeError):
        raise UserError(f"{name} is not UTF-8 text, or holds control characters. Save it as UTF-8.") from None


def _syntax_message(error: yaml.MarkedYAMLError, data: bytes | str, name: str) -> str:
    """Never quotes the line, which may hold a password."""
    marks = [mark.line for mark in (error.problem_mark, error.context_mark) if mark] or [0]
    lines = (data if isinstance(data, str) else data.decode(errors="replace")).splitlines()
    nearby = "".join(line for mark in marks for line in lines[max(mark - 1, 0) : mark + 1])
    usual = "Check the indentation, and put quotes around a value that holds `: ` or starts with a symbol."
    hint = next((hint for sign, hint in _HINTS.items() if sign in nearby), usual)
    begun = f" in what starts on line {marks[1] + 1}" if len(set(marks)) > 1 else ""
    return f"{name}, line {marks[0] + 1}: this is not valid YAML ({error.problem}{begun}). {hint}"


class _Builder:
    """Builds values from the parser's events, so that a limit stops it before any harm is done."""

    def __init__(self, events: Iterator[Any], name: str, lines_to_depth: int) -> None:
        self.events, self.name, self.lines_to_depth = events, name, lines_to_depth
        self.lines: dict[Place, int] = {}
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # value, size, height
        self.size = self.aliased = self.deepest = 0

    def document(self) -> Document:
        first = next(self.events)
        self.lines = {(): first.start_mark.line + 1}
        return Document(self.name, self._value(first, ()), self.lines)

    def _value(self, event: Any, place: Place) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, place)
        if event.tag and not re.fullmatch(r"tag:yaml.org,2002:(str|int|float|bool|null|timestamp|map|seq)", event.tag):
            raise self._refusal(event, "tags such as !name are not read. Put quotes around a value that starts with !")
        size, deepest = self.size, self.deepest
        self.deepest = 0
        self._grow(event, 1, len(place))
        if isinstance(event, yaml.ScalarEvent):
            # Long text counts as many values, or aliases of it could fill the memory.
            self.size += len(event.value) // 100
            value = _text(event) if event.style or (event.tag or "").endswith("str") else _plain(_text(event))
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._list(place)
        else:
            value = self._mapping(place)
        if event.anchor:
            self.anchors[event.anchor] = (value, self.size - size, self.deepest - len(place))
        self.deepest = max(self.deepest, deepest)
        return value

    def _alias(self, event: Any, place: Place) -> Any:
        if event.anchor not in self.anchors:
            raise self._refusal(event, f"this alias has no anchor above it. {_HINTS['*'].rstrip('.')}")
        value, size, height = self.anchors[event.anchor]
        self.aliased += size
        if self.aliased > MAX_ALIASED_VALUES:
            raise self._refusal(event, f"aliases repeat more than {MAX_ALIASED_VALUES:,} values. Use fewer aliases")
        self._grow(event, size, len(place) + height)
        return value

    def _grow(self, event: Any, size: int, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._refusal(event, f"values are nested more than {MAX_DEPTH} deep. Flatten them")
        self.size += size
        self.deepest = max(self.deepest, depth)

    def _list(self, place: Place) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.append(self._value(event, self._noted(event, (*place, len(items)))))
        return items

    def _mapping(self, place: Place) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        while not isinstance(key := next(self.events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise self._refusal(key, "a key must be plain text. Put quotes around it")
            if _text(key) in entries:
                raise self._refusal(key, f"the key `{_text(key)}` appears twice in the same place. Remove one")
            entries[_text(key)] = self._value(next(self.events), self._noted(key, (*place, _text(key))))
        inherited = entries.get("<<")
        for other in inherited if isinstance(inherited, list) else [inherited]:
            if isinstance(other, dict):
                entries = {name: value for name, value in (other | entries).items() if name != "<<"}
        return entries

    def _noted(self, event: Any, place: Place) -> Place:
        if len(place) <= self.lines_to_depth:
            self.lines[place] = event.start_mark.line + 1
        return place

    def _refusal(self, event: Any, message: str) -> UserError:
        return UserError(f"{self.name}, line {event.start_mark.line + 1}: {message}.")


def _text(event: Any) -> str:
    """Spelled as the names in a table are, so that the two match."""
    return normalize("NFC", event.value).replace("\u00a0", " ")


def _plain(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _WHOLE.fullmatch(text):
        return int(text)
    return WrittenNumber(text) if _FRACTIONAL.fullmatch(text) else text

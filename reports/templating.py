"""The Jinja environment: everything is escaped, and every template has the formatters."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path

from jinja2 import BytecodeCache, Environment, PackageLoader, StrictUndefined
from jinja2.bccache import Bucket
from jinja2.ext import Extension
from markupsafe import Markup, escape

from reports import disk_cache, formats, labels, paths
from reports.charts import figure, theme
from reports.charts.axis import Axis
from reports.charts.plot_markup import plot_markup
from reports.glossary import TERMS
from reports.kinds import KINDS
from reports.models.base import Unit

_FILTERS = (
    formats.alike,
    formats.number,
    formats.rough,
    formats.count,
    formats.percent,
    formats.change,
    formats.difference,
    formats.listed,
)


class _Unindent(Extension):
    """Templates are indented for their readers. Repeated over thousands of rows, that is most of a page.

    Jinja also drops the line break after a tag. One that follows a sentence is kept, or the next would run into it.
    """

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return re.sub(r"(?m)^ +", "", source).replace(".{% endif %}\n", ".{% endif +%}\n")


class _CachedTemplates(BytecodeCache):
    """Jinja checks a template's source and Python's version, but not the settings in this file."""

    def __init__(self) -> None:
        self._settings = Path(__file__).read_text("utf-8")

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(disk_cache.load(bucket.key + self._settings) or b"")

    def dump_bytecode(self, bucket: Bucket) -> None:
        disk_cache.save(bucket.key + self._settings, bucket.bytecode_to_string())


def spoken(word: str | None) -> str:
    """Spells a status or a board column as people write it: In progress."""
    return (word or "").replace("_", " ").capitalize()


def alike_in(rows: Iterable[object], fields: str, unit: Unit = "number") -> formats.Alike:
    """Returns a shared format for the figures that these rows have in these space-separated fields."""
    return formats.alike((getattr(row, field) for row in rows for field in fields.split()), unit)


def with_code(sentence: str | None) -> Markup:
    """Escapes the text, and sets what is between backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(sentence or ""))))


@cache
def environment() -> Environment:
    jinja = Environment(
        loader=PackageLoader("reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        auto_reload=False,
        extensions=[_Unindent],
        bytecode_cache=_CachedTemplates(),
    )
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    jinja.filters.update(
        {function.__name__: function for function in (*_FILTERS, paths.group_of, alike_in, spoken, with_code)}
    )
    jinja.globals.update(formats=formats, labels=labels, paths=paths, theme=theme, zip=zip)
    jinja.globals.update(plot_markup=plot_markup, remembered=lru_cache(1024, typed=True))
    jinja.globals.update(Axis=Axis, KINDS=KINDS, TERMS=TERMS, WIDE=figure.WIDE, NARROW=figure.NARROW)
    return jinja

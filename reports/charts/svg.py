"""Draws a chart at build time."""

import re

import xxhash
from markupsafe import Markup

from reports.charts import engine
from reports.charts.theme import Spec

_TAG = re.compile(r"<[^>]+>")
_ID = re.compile(r'(?:(?<= id=")|(?<=="url\(#))(?:clip|gradient_)\d+')
_NOISE = re.compile(r' (?:xmlns(?::xlink)?|version|role|aria-roledescription|pointer-events|font-family|style)="[^"]*"')
_LONG_DECIMAL = re.compile(r"(\.\d\d)\d+")
_GEOMETRY = re.compile(r' (?:d|transform|[xy][12]?)="[^"]*"')


def to_svg(spec: Spec, width: int) -> Markup:
    """Inline SVG, the same bytes each time. A mark's `description` becomes its tooltip."""
    svg = engine.draw(spec | {"width": width})
    # Vega numbers its ids by how many it has made so far, and a page holds several drawings.
    prefix = xxhash.xxh3_64_hexdigest(_ID.sub("", svg).encode())[:8]
    ids: dict[str, str] = {}

    def tidy(found: re.Match[str]) -> str:
        tag = _NOISE.sub("", found[0]).replace(' aria-label="', ' data-tip="')
        tag = _GEOMETRY.sub(lambda shape: _LONG_DECIMAL.sub(r"\1", shape[0]), tag)
        return _ID.sub(lambda name: ids.setdefault(name[0], f"c{prefix}-{len(ids)}"), tag)

    return Markup(_TAG.sub(tidy, svg))

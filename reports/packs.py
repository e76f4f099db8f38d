"""Views that are not in the page itself, packed into scripts that the browser loads on need.

Unlike fetch, a script tag works from file://. Views repeat each other's markup, so a pack takes a tenth of the room.
"""

import base64
import zlib
from dataclasses import dataclass, field

from pydantic_core import to_json

Address = tuple[str, int]  # a pack's name, and a view's place in it

_LEVEL = 3  # half the time of the default, for a fifth more bytes


@dataclass
class Pack:
    name: str
    places: dict[str, int] = field(default_factory=dict)  # by each view's HTML
    size: int = 0  # in characters, before compression

    def add(self, html: str) -> Address:
        if html not in self.places:
            self.places[html] = len(self.places)
            self.size += len(html)
        return self.name, self.places[html]

    def script(self) -> bytes:
        views = to_json([html.encode(errors="replace") for html in self.places])
        return b'readout.addViews("%b","%b");\n' % (self.name.encode(), base64.b64encode(zlib.compress(views, _LEVEL)))

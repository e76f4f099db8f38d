"""The script that engine.py starts. It reads a spec a line and writes an SVG a line, until its parent ends."""

import json
import os
import sys
from contextlib import suppress

import vl_convert

_WARM_UP = {"data": {"values": [{"x": 0}]}, "mark": "line", "encoding": {"x": {"field": "x", "type": "temporal"}}}


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Vega logs to standard output, which would garble the answers.
    # These fonts are for scripts that ours lacks. See fonts.conf.
    vl_convert.register_font_directory("/usr/share/fonts")
    vl_convert.vegalite_to_svg(_WARM_UP)
    for line in sys.stdin.buffer:
        try:
            answer = {"svg": vl_convert.vegalite_to_svg(json.loads(line), allowed_base_urls=[])}
        except ValueError as error:
            answer = {"error": str(error)}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        main()

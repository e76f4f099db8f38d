import random

import pytest

from pipeline.ingest.readers import blocks


@pytest.mark.parametrize("seed", range(5))
def test_lines_and_their_count_are_those_of_python_wherever_the_pieces_end(seed, monkeypatch):
    monkeypatch.setattr(blocks, "_CACHED_BYTES", 7)
    rng = random.Random(seed)
    for length in range(30):
        text = "".join(rng.choices(["\n", "x^", "é", "a line too long to be inlined"], k=length))
        assert blocks.lines_of(text.encode()).to_list() == text.splitlines()
        assert blocks.count_of(b"\n", text.encode()) == text.count("\n")

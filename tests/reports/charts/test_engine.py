import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from reports.charts import engine


def labelled(text):
    return {"data": {"values": [{"text": text}]}, "mark": "text", "encoding": {"text": {"field": "text"}}}


def test_threads_each_get_their_own_chart():
    texts = [f"größe {number} 日本" for number in range(8)]
    with ThreadPoolExecutor(4) as pool:
        drawings = pool.map(engine.draw, map(labelled, texts))
    assert all(f">{text}</text>" in svg for text, svg in zip(texts, drawings, strict=True))


def test_a_spec_that_cannot_be_drawn_is_refused_and_the_engine_goes_on():
    process = engine.start()
    with pytest.raises(ValueError, match="conversion failed"):
        engine.draw({"mark": "no such mark"})
    assert ">next</text>" in engine.draw(labelled("next"))
    assert engine.start() is process


def test_an_engine_that_died_fails_one_chart_and_is_replaced():
    engine.start().kill()
    with pytest.raises(OSError, match="chart engine ended"):
        engine.draw(labelled("lost"))
    assert ">next</text>" in engine.draw(labelled("next"))


def test_the_engine_does_not_outlive_a_process_that_is_killed():
    script = "from reports.charts import engine; import os; engine.start(); os._exit(9)"
    # The engine shares this pipe, so it closes only when both have ended.
    done = subprocess.run([sys.executable, "-c", script], stderr=subprocess.PIPE, timeout=120)
    assert (done.returncode, done.stderr) == (9, b"")

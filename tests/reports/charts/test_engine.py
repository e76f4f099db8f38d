import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from reports.charts import engine

pytestmark = pytest.mark.slow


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


def test_the_engine_ends_when_its_parent_is_gone():
    process = engine.start()
    process.stdin.close()  # as the system does when the parent is killed
    assert process.wait(120) == 0
    engine.stop()


def test_under_a_limit_on_virtual_memory_the_limit_is_named():
    script = "from reports.charts import engine; engine.draw({'mark': 'point'})"
    command = ["sh", "-c", 'ulimit -c 0; ulimit -v 8388608; exec "$@"', "sh", sys.executable, "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert "virtual memory is limited to 8.0 GB (`ulimit -v`" in done.stderr
    assert "C stack trace" not in done.stderr

from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.config.project import Project
from pipeline.health.webhook import UndeliveredError, message, post
from tests.support.machine import free_port


def test_users_text_can_make_no_link_and_call_no_channel():
    text = message(Project(title="R&D"), ["<!channel> <https://a.example|here>\n• @everyone"])
    assert text == "R&amp;D\n• &lt;!channel&gt; &lt;https://a.example|here&gt; • @\u200beveryone"


def test_a_long_message_says_how_much_it_leaves_out():
    text = message(Project(), [f"change {n:03} {'x' * 90}" for n in range(100)])
    assert f"and {100 - text.count('•')} more" in text


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text(), st.lists(st.text() | st.sampled_from(["<" * 900, "&" * 5000]), max_size=40))
def test_any_message_is_plain_and_fits_in_one_post(title, lines):
    text = message(Project(title=title or "Readout"), lines)
    assert len(text) < 4000
    assert not {"<", ">"} & set(text)


def test_an_unreachable_webhook_is_reported_without_its_address():
    project = Project(notify={"webhook": f"http://127.0.0.1:{free_port()}/SECRET-TOKEN"})
    with pytest.raises(UndeliveredError, match="could not be reached") as failure:
        post(project, ["news"])
    assert "SECRET" not in str(failure.value)


@pytest.mark.parametrize(
    ("pauses", "slept", "delivered"),
    [(["2"], [2], True), (["soon", "3"], [1, 3], True), (["1"] * 3, [1, 1], False), (["3600"], [], False)],
)
def test_a_request_to_slow_down_is_heeded_and_the_message_sent_again(hook, monkeypatch, pauses, slept, delivered):
    sleeps, hook.pauses = [], list(pauses)
    monkeypatch.setattr("pipeline.health.webhook.time", SimpleNamespace(sleep=sleeps.append))
    with nullcontext() if delivered else pytest.raises(UndeliveredError, match="429"):
        post(Project(notify={"webhook": hook.url}), ["news"])
    assert (sleeps, len(hook.texts)) == (slept, delivered)

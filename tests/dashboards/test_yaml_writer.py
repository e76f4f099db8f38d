import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pipeline.config.yaml_text import parse_yaml
from pipeline.dashboards import editing
from pipeline.dashboards.definition import Dashboard
from pipeline.dashboards.refusals import checked

HEAD = """\
# yaml-language-server: $schema=dashboard.json
name: 'Spend # and time'  # as finance calls it
description: |  # two paragraphs
  One.

  # Not a comment.
cohort: {scenario: board}  # not the drills

charts:
"""
FIRST = """\
  # The first is for the review.
  - title: First
    kind: bar  # not a line
    grain: run
    group_by: [model]
    measures:
      - run_column:total_cost_usd:sum  # in dollars
    # sort: measure_descending
"""
SECOND = """\
  # The second is for the board.
  - {title: Second, measures: [success:mean]}  # short
"""
END = "# The end.\n"
TEXT = HEAD + FIRST + SECOND + END


def resaved(text, edit=lambda content: None):
    content = checked(Dashboard, parse_yaml(text, "a.yaml").value).model_dump()
    edit(content)
    written = editing._text(dashboard := checked(Dashboard, content), text)
    assert checked(Dashboard, parse_yaml(written, "a.yaml").value) == dashboard
    return written


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_save_that_changes_nothing_writes_the_same_text(newline):
    assert resaved(TEXT.replace("\n", newline)) == TEXT.replace("\n", newline)


def test_comments_move_with_their_chart():
    assert resaved(TEXT, lambda content: content["charts"].reverse()) == HEAD + SECOND + FIRST + END


def test_an_edit_changes_only_its_own_lines():
    def edit(content):
        content["charts"][0] |= {"title": "New", "measures": ["success:sum"]}

    assert resaved(TEXT, edit) == TEXT.replace("First\n", "New\n").replace("run_column:total_cost_usd", "success")


def test_the_comments_of_a_deleted_chart_go_to_the_end():
    written = resaved(TEXT, lambda content: content["charts"].pop(0))
    assert written.startswith(HEAD + SECOND + "# The first is for the review.\n# not a line\n")


def test_anchors_are_written_out():
    text = "name: A\ncharts:\n  - &one {title: One, measures: [m:sum]}  # base\n  - {<<: *one, title: Two}\n"
    assert "# base" in resaved(text, lambda content: content["charts"][0].update(measures=["m:mean"]))


TEXTS = st.text(" #:-'\"\n\tax1,[]|>é", max_size=8) | st.sampled_from(["null", "TRUE", "007", "1.10", "~", "<<", "1e3"])


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(TEXTS, TEXTS, st.lists(TEXTS, max_size=2))
@example("", ":1", ["?", "a:?"])
def test_whatever_is_saved_reads_back_and_no_comment_is_lost(description, title, scenarios):
    def edit(content):
        content["description"], content["charts"][1]["title"] = description, title
        content["cohort"]["scenario"] = scenarios

    written = resaved(TEXT, edit)
    for comment in (
        "as finance",
        "two paragraphs",
        "not the drills",
        "for the review",
        "in dollars",
        "# short",
        "The end",
    ):
        assert written.count(comment) == 1

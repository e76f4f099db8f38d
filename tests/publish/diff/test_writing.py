import html
import re

import pytest
from markdown_it import MarkdownIt

from pipeline.publish.diff.writing import as_markdown, as_text
from tests.publish.diff.reports import diff_sites, feature, period


def flipped(name="chat"):
    return diff_sites(*({"features/x": feature(period(verdict), name=name)} for verdict in ("undecided", "decline")))


def test_text_leads_with_the_summary_and_marks_what_is_alarming():
    assert as_text(flipped(), None).splitlines() == [
        "From old to new: 1 verdict changed.",
        "",
        "Verdicts",
        "! chat › period from 1 Oct 2026, 00:00 UTC › copied › b against a: Undecided → Worse",
    ]


@pytest.mark.parametrize("write", [as_text, as_markdown])
def test_only_figures_are_cut_short(write):
    def site(verdict, value):
        return {f"features/f{n}": feature(period(verdict, value=value)) for n in range(5)}

    text = write(diff_sites(site("undecided", 0.1), site("decline", 0.2)), 2)
    assert (text.count("Worse"), text.count("20.0%")) == (5, 2)
    assert "3 more" in text


@pytest.mark.parametrize(
    "name",
    [
        "a|b",
        "<img src=x>",
        "[a](b)",
        "![a](b)",
        "**a** _b_ `c` ~~d~~",
        "__a__",
        "a\n# b",
        "&amp;",
        "a\\|b\\",
        "#1 @all",
    ],
)
def test_a_name_stays_text_in_markdown(name):
    rendered = MarkdownIt().enable(["table", "strikethrough"]).render(as_markdown(flipped(name), None))
    cells = re.findall(r"<td>(.*?)</td>", rendered)
    assert len(cells) == 3
    assert "<" not in cells[0]
    assert html.unescape(cells[0]).replace("\u2060", "") == " ".join(name.split())


def test_markdown_mentions_and_links_nothing():
    text = as_markdown(flipped("@team #12 http://example.com www.example.com :smile: $x$"), None)
    assert not re.search(r"@\w|(?<!&)#\d|http://|www\.|(?<!\\):smile|(?<!\\)\$", text)

"""Whatever a page links to or names is there."""

import re

import pytest

from pipeline.cli import COMMANDS, main
from tests.docs.manual import PAGES, ROOT, fenced_commands, inline_commands, prose

NAMES = [name for names in COMMANDS.values() for name in names]
OPTION = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    name, _, anchor = link.partition("#")
    target = (ROOT / page).parent / name if name else ROOT / page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.fixture
def options(capsys, monkeypatch):
    """Each command's options, as its help lists them."""
    monkeypatch.setenv("COLUMNS", "200")
    found = {}
    for name in NAMES:
        assert main([name, "--help"]) == 0
        found[name] = set(OPTION.findall(capsys.readouterr().out))
    return found


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert [link for link in links if not resolves(page, link)] == []


@pytest.mark.parametrize("page", PAGES)
def test_paths_into_the_code_exist(page):
    paths = re.findall(r"`((?:pipeline|reports|tests|benchmarks|requirements|\.ci)/[\w./-]*)`", prose(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_links_to_every_page():
    assert [page for page in PAGES[1:] if f"]({page})" not in prose("README.md")] == []


def test_the_manual_names_every_command_and_no_other_and_only_their_options(options):
    named = [(page, words) for page in PAGES for words in fenced_commands(page) + inline_commands(page)]
    assert {words[0] for _, words in named if not words[0].startswith("-")} == set(NAMES)
    unknown = [
        (page, command, word)
        for page, (command, *words) in named
        for word in words
        if OPTION.fullmatch(word) and word not in options[command]
    ]
    assert unknown == []


def test_an_option_that_is_named_alone_belongs_to_some_command(options):
    of_other_tools = {"--search", "--repeat", "--no-cache"}  # The first is gh's, and the others promptfoo's.
    known = set().union(*options.values(), of_other_tools)
    alone = [(page, name) for page in PAGES for name in re.findall(r"`(--[a-z-]+)", prose(page))]
    assert [(page, name) for page, name in alone if name not in known] == []

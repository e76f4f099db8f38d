import random

import pytest
import yaml

from pipeline.decisions.files import read_decisions, write_decision
from tests.decisions.made import day, decided
from tests.support.projects import write_project


@pytest.fixture
def project(tmp_path):
    return write_project(tmp_path)


def test_a_file_is_short_and_gives_its_decision_back(project, running):
    record = decided(running, "new")
    path = write_decision(project, record)
    (file,), problems = read_decisions(project)
    assert (file.name, file.edited, problems) == ("decisions/2026-06-09-chat.yaml", False, [])
    assert file.record.figures.monthly_saving_usd == pytest.approx(record.figures.monthly_saving_usd, rel=1e-5)
    assert len(path.read_text().splitlines()) < 100


def test_no_file_is_overwritten_and_the_newest_comes_first(project, running):
    for second in range(11):
        write_decision(project, decided(running, "new").model_copy(update={"why": str(second), "decided_at": day(9)}))
    assert [file.record.why for file in read_decisions(project)[0]] == [str(each) for each in reversed(range(11))]


def test_any_text_comes_back_as_it_was(project, running):
    chance, record = random.Random(0), decided(running, "new")
    parts = [
        "007",
        "1.10",
        "1e-5",
        "nUll",
        "TRUE",
        "no",
        "~",
        ": ",
        " #",
        "\n",
        "'",
        '"',
        "é",
        "🙂",
        "${HOME}",
        "*",
        "\x1b",
    ]
    for text in [*parts, *("".join(chance.choices(parts, k=4)) for _ in range(20))]:
        figures = record.figures.model_copy(update={"counts": {text: 1}, "monthly_saving_usd": 1e-7})
        path = write_decision(project, record.model_copy(update={"name": text, "ship": text, "figures": figures}))
        (file,), _ = read_decisions(project)
        assert (file.record.name, file.record.ship, file.record.figures.counts, file.edited) == (
            text,
            text,
            {text: 1},
            False,
        )
        path.unlink()


@pytest.mark.parametrize(
    ("edit", "is_flagged"),
    [
        (lambda text: text.replace("why: Because", "why: Because it is cheaper  # says Finance"), False),
        (lambda text: "\ufeff" + text.replace("\n", "\r\n"), False),
        (lambda text: yaml.safe_dump(yaml.safe_load(text)), False),
        (lambda text: text.replace("ship: new", "ship: old"), True),
        (lambda text: text.replace("monthly_saving_usd: ", "monthly_saving_usd: 9"), True),
        (lambda text: text.rpartition("checksum")[0], True),
    ],
)
def test_only_an_edit_to_what_was_frozen_is_flagged(project, running, edit, is_flagged):
    path = write_decision(project, decided(running, "new"))
    path.write_bytes(edit(path.read_text("utf-8")).encode())
    assert read_decisions(project)[0][0].edited == is_flagged


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: "",
        lambda text: text[:200],
        lambda text: f"<<<<<<< ours\n{text}=======\n{text}",
        lambda text: text.replace("kind: feature", "kind: flag"),
        lambda text: text.replace("monthly_saving_usd: ", "monthly_saving_usd: nan #"),
        lambda text: text + "#" * 2**20,
    ],
)
def test_a_broken_file_is_named_and_the_others_are_read(project, running, edit):
    _, broken = (write_decision(project, decided(running, "new")) for _ in range(2))
    broken.write_text(edit(broken.read_text("utf-8")), "utf-8")
    (broken.parent / "README.md").write_text("Our decisions")
    (broken.parent / "._chat.yaml").write_bytes(b"\0")
    files, (problem,) = read_decisions(project)
    assert len(files) == 1 and broken.name in problem

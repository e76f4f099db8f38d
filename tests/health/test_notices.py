"""The notices that status.js puts on each page, in a real browser."""

import pytest

from pipeline.cli import main
from tests.steps.fixtures import first_run, shop  # noqa: F401
from tests.steps.shop import refresh
from tests.support.browser import chromium, served, tab  # noqa: F401
from tests.support.projects import write_files

# ruff: noqa: F811


@pytest.mark.slow
def test_a_held_site_says_so_on_every_page_and_shows_todays_failures_not_its_own(shop, tab):
    def text_of(page, part="#notices"):
        tab.goto(f"{address}/{page}")
        return tab.inner_text(part)

    config = ["-c", str(shop / "readout.yaml")]
    write_files(shop, {"events/broken.csv": "a,b\n1,2\n"})
    with_failed_events = refresh(shop)[1].published.snapshot
    (shop / "events/broken.csv").unlink()
    write_files(shop, {"runs.csv": "a,b\n1,2\n"})
    refresh(shop)
    assert main(["rollback", with_failed_events, *config]) == 0
    with served(shop / "site") as address:
        for page in (shop / "site").rglob("index.html"):
            assert "This site is rolled back." in text_of(page.relative_to(shop / "site").as_posix())
        assert "Out of date" not in text_of("features/chat/index.html")
        assert "The runs source could not be read." in text_of("experiments/fixes/index.html")
        tab.click("#notices a")
        assert tab.url == f"{address}/health/index.html"
        assert "Out of date" not in text_of("features/index.html", "main")
        assert "Out of date" in text_of("experiments/index.html", "main")

        assert main(["rollback", "--release", *config]) == 0
        assert "rolled back" not in text_of("health/index.html", "main")

from pipeline.server.access import Visitor
from pipeline.server.published import published_file
from pipeline.store.blobs import open_blobs
from reports.kinds import KINDS
from tests.support.projects import write_files


def test_a_group_does_not_see_another_whose_name_begins_with_its_own(tmp_path):
    site = open_blobs(str(tmp_path))
    own, other = (f"dashboards/{group}/spend/index.html" for group in ("team", "team-b"))
    for path in (own, other):
        site.put(path, b"page")
    assert [published_file(site, path, Visitor(("team",))) for path in (own, other)] == [b"page", None]


def test_a_groups_token_reads_every_kind_of_report_but_other_groups_dashboards(tmp_path):
    pages = {name: f"{kind.folder}/blue/index.html" for name, kind in KINDS.items()}
    write_files(tmp_path, dict.fromkeys(pages.values(), "page"))
    site, red = open_blobs(str(tmp_path)), Visitor(("red",))
    assert {name for name, page in pages.items() if published_file(site, page, red) is None} == {"dashboard"}

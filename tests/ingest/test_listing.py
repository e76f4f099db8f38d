import pytest

from pipeline.config.sources import Source
from pipeline.ingest.listing import list_source
from pipeline.store.blobs import open_blobs
from tests.support.projects import write_project

FILES = [
    "logs/a.csv",
    "logs/a.csv.1.gz",
    "logs/[draft].csv",
    "logs/2026/b.csv",
    "logs/README.md",
    "logs/_SUCCESS",
    "logs/_temporary/c.csv",
    "logs/.a.csv.swp",
    "logs/a.csv~",
    "logs/a.csv.tmp",
    "logs/a.csv.sha256",
    "logs/~$a.xlsx",
    "logs-old/d.csv",
]


@pytest.mark.parametrize("place", ["disk", pytest.param("bucket", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("logs/a.csv", ["a.csv"]),
        ("logs/[draft].csv", ["[draft].csv"]),
        ("logs/*.csv", ["[draft].csv", "a.csv"]),
        ("logs/**/[ab].csv", ["2026/b.csv", "a.csv"]),
        ("logs/**/*.csv", ["2026/b.csv", "[draft].csv", "a.csv"]),
        ("logs", ["2026/b.csv", "[draft].csv", "a.csv", "a.csv.1.gz"]),
        ("logs/", ["2026/b.csv", "[draft].csv", "a.csv", "a.csv.1.gz"]),
        ("logs/a.csv*", ["a.csv", "a.csv.1.gz"]),
        ("logs/a.csv.tmp", ["a.csv.tmp"]),
        ("logs/20*", ["2026/b.csv"]),
        ("logs/_temporary/*", ["_temporary/c.csv"]),
        ("logs/none*", []),
    ],
)
def test_a_path_names_the_same_files_on_disk_and_in_a_bucket(request, tmp_path, place, path, expected):
    root = request.getfixturevalue("s3_bucket") if place == "bucket" else str(tmp_path)
    for name in FILES:
        open_blobs(root).put(name, b"x")
    prefix = f"{root}/" if place == "bucket" else ""
    found = list_source(write_project(tmp_path), Source(path=prefix + path))
    assert [file.name for file in found] == [f"{prefix}logs/{name}" for name in expected]


def test_a_wide_pattern_takes_in_neither_the_store_nor_the_site_nor_the_project_file(tmp_path):
    files = dict.fromkeys(["a.csv", "kept/b.csv", "site/c.csv", "readout.schema.json"], "x")
    project = write_project(tmp_path, {"store": "kept", "publish": f"../{tmp_path.name}/site"}, files)
    for path in ("**/*.csv", "."):
        assert [file.name for file in list_source(project, Source(path=path))] == ["a.csv"]


def test_a_link_to_a_listed_file_is_not_a_second_file(tmp_path):
    project = write_project(tmp_path, files={"logs/march.csv": "x", "elsewhere.csv": "x"})
    for link, target in [("current.csv", "march.csv"), ("linked.csv", "../elsewhere.csv"), ("broken.csv", "gone")]:
        (tmp_path / "logs" / link).symlink_to(target)
    found = list_source(project, Source(path="logs/*"))
    assert [file.name for file in found] == ["logs/linked.csv", "logs/march.csv"]

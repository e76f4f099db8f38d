from typing import get_args

import pytest

from pipeline.config.project import Project
from pipeline.config.sources import Format, Source
from pipeline.errors import UserError
from pipeline.ingest.batch import SourceFile
from pipeline.ingest.formats import FOLDER_FORMATS, format_of
from pipeline.ingest.mapping import Mapping
from pipeline.ingest.tools.by_format import reader_of
from pipeline.tables import TABLES


@pytest.mark.parametrize(
    ("name", "format"),
    [
        ("a.CSV", "csv"),
        ("x.json/a.ndjson.zst", "jsonl"),
        ("a.jsonl.2.gz", "jsonl"),
        ("a.csv-20260101", "csv"),
        ("part-0.snappy.parquet", "parquet"),
        ("a.yml", "yaml"),
    ],
)
def test_the_extension_gives_the_format(name, format):
    assert format_of(name, Source(path=name)) == format


def test_an_unknown_extension_needs_the_setting():
    assert format_of("a.log", Source(path="a.log", format="JSONL")) == "jsonl"
    with pytest.raises(UserError, match="Add `format`"):
        format_of("a.log", Source(path="a.log"))
    with pytest.raises(UserError, match=r"Save it as \.xlsx"):
        format_of("a.xls", Source(path="a.xls"))


@pytest.mark.parametrize("format", sorted(set(get_args(Format)) - FOLDER_FORMATS))
def test_every_format_of_files_has_a_reader(tmp_path, format):
    mapping = Mapping(TABLES["requests"], Source(path="a", format=format))
    assert callable(reader_of(SourceFile(tmp_path / "a", "a", mapping, Project())))

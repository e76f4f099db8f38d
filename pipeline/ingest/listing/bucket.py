"""Source files in S3."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from wcmatch import glob

from pipeline.config.project import Project
from pipeline.config.sources import Source
from pipeline.errors import UserError
from pipeline.ingest.listing.found import WILDCARD, Found, is_clutter, is_data
from pipeline.store.outages import OutageError
from pipeline.store.s3 import s3_client, s3_errors, split_url

_DOWNLOADS_AT_ONCE = 16


def list_files(project: Project, source: Source, pattern: str) -> list[Found]:
    with _source_errors(pattern):
        bucket, pattern = split_url(pattern)
        pages = s3_client().get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=WILDCARD.split(pattern)[0])
        objects = {item["Key"]: item for page in pages for item in page.get("Contents", []) if item["Key"][-1] != "/"}
    keys = [pattern] if pattern in objects else filter(_matcher(source, pattern.rstrip("/")), objects)
    urls = {f"s3://{bucket}/{key}": objects[key] for key in keys}
    return [Found(url, url, item["Size"], item["ETag"]) for url, item in urls.items()]


@contextmanager
def fetched(files: Sequence[Found]) -> Iterator[list[Path]]:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
        paths = [Path(folder, str(number)) for number in range(len(files))]
        list(pool.map(_download, (file.location for file in files), paths))
        yield paths


def exists(location: str) -> bool:
    bucket, key = split_url(location)
    try:
        with _source_errors(location):
            return bool(s3_client().head_object(Bucket=bucket, Key=key))
    except (FileNotFoundError, UserError):  # it, or our way to it, is gone
        return False


def _download(url: str, path: Path) -> None:
    bucket, key = split_url(url)
    with _source_errors(url), path.open("wb") as file:
        file.writelines(s3_client().get_object(Bucket=bucket, Key=key)["Body"].iter_chunks(1 << 20))


def _matcher(source: Source, pattern: str) -> Callable[[str], bool]:
    """As on disk: `*` stays within a folder, `**` spans any number, and a folder stands for its data files."""
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX
    named, in_folder = (glob.compile(each, flags=flags) for each in (pattern, f"{pattern}/**".lstrip("/")))
    return lambda key: (
        not is_clutter(key, pattern)
        and (named.match(key) or (in_folder.match(key) and is_data(source, key.rpartition("/")[2])))
    )


@contextmanager
def _source_errors(url: str) -> Iterator[None]:
    """An outage fails the source alone, so the reports that do not need it can still be published."""
    try:
        with s3_errors(url):
            yield
    except ConnectionError as error:
        raise OutageError(f"{error}. Check the endpoint, or run again once it is back.") from None

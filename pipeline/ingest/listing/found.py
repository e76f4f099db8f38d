"""A file that a source names, and which files are no data."""

import re
from typing import NamedTuple

from pipeline.config.project import in_bucket
from pipeline.config.sources import Source
from pipeline.errors import UserError
from pipeline.ingest.formats import format_of

WILDCARD = re.compile(r"[*?[]")
CLUTTER = re.compile(
    r"(^|/)(\.|~\$)"  # hidden files, and Excel's locks
    r"|(^|/)_(SUCCESS|temporary|started_|committed_|metadata|common_metadata|delta_log)"  # from Spark, Hive and Delta
    r"|(~|\.(tmp|partial|crdownload|lock|crc|md5|sha1|sha256))$"  # editors' backups, unfinished copies, checksums
)


class Found(NamedTuple):
    name: str  # relative to the project file where it can be
    location: str  # an absolute path or an s3:// URL
    size: int
    etag: str  # changes whenever the content may have
    steady_at: int = 0  # the clock, in nanoseconds, from which any edit gives a new ETag

    @property
    def remote(self) -> bool:
        return in_bucket(self.location)


def is_clutter(path: str, pattern: str) -> bool:
    """Whether a path has a hidden or temporary name in it that the pattern does not spell out."""
    return bool(CLUTTER.search(path)) and any(map(CLUTTER.search, set(path.split("/")) - set(pattern.split("/"))))


def is_data(source: Source, name: str) -> bool:
    """Whether a file within a folder that the source names is one to read."""
    try:
        return not CLUTTER.search(name) and bool(format_of(name, source))
    except UserError:
        return False

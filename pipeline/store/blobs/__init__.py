"""Bytes under keys, in a folder or a bucket."""

from importlib import import_module

from pipeline.config.project import in_bucket
from pipeline.store.blobs.base import ABSENT, Blobs, Conflict
from pipeline.store.blobs.folder import Folder

__all__ = ["ABSENT", "Blobs", "Conflict", "Folder", "open_blobs"]


def open_blobs(location: str) -> Blobs:
    """`location` is an absolute path or an s3:// URL. boto3 is slow to import, so only a bucket loads it."""
    backend: type[Blobs] = import_module(f"{__name__}.bucket").Bucket if in_bucket(location) else Folder
    return backend(location)

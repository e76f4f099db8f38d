"""The former name of `prefetch`."""

from pipeline.ingest.prefetch import prefetch as ahead

__all__ = ["ahead"]

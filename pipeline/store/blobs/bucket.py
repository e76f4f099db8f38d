"""Blobs under a prefix of an S3 bucket."""

from collections.abc import Iterable, Mapping
from typing import Any

from botocore.exceptions import ClientError

from pipeline.store.blobs.base import ABSENT, Blobs, Conflict
from pipeline.store.s3 import s3_client, s3_errors, split_url

_DELETES_PER_CALL = 1000


class Bucket(Blobs):
    def get(self, key: str, start: int = 0, end: int | None = None) -> bytes:
        if end == start:
            return b""
        span: dict[str, Any] = {"Range": f"bytes={start}-{'' if end is None else end - 1}"} if start or end else {}
        with s3_errors(self._url(key)):
            return s3_client().get_object(**self._address(key) | span)["Body"].read()

    def get_with_etag(self, key: str) -> tuple[bytes, str]:
        with s3_errors(self._url(key)):
            answer = s3_client().get_object(**self._address(key))
            return answer["Body"].read(), answer["ETag"]

    def etag(self, key: str) -> str:
        try:
            with s3_errors(self._url(key)):
                return s3_client().head_object(**self._address(key))["ETag"]
        except FileNotFoundError:
            return ABSENT

    def put(
        self, key: str, data: bytes | memoryview, *, headers: Mapping[str, str] | None = None, expect: str | None = None
    ) -> str:
        condition = {} if expect is None else {"IfMatch": expect} if expect else {"IfNoneMatch": "*"}
        request = {**self._address(key), **(headers or {}), **condition}
        try:
            with s3_errors(self._url(key)):
                return s3_client().put_object(**request, Body=bytes(data))["ETag"]
        except FileNotFoundError:
            raise Conflict(f"{self._url(key)} was deleted by someone else.") from None

    def etags(self, prefix: str = "") -> dict[str, str]:
        bucket, root = split_url(self._url(""))
        with s3_errors(self._url(prefix)):
            pages = s3_client().get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=root + prefix)
            return {item["Key"].removeprefix(root): item["ETag"] for page in pages for item in page.get("Contents", [])}

    def delete(self, keys: Iterable[str]) -> None:
        bucket, root = split_url(self._url(""))
        objects: Any = [{"Key": root + key} for key in keys]
        for start in range(0, len(objects), _DELETES_PER_CALL):
            with s3_errors(self.location):
                some = objects[start : start + _DELETES_PER_CALL]
                answer = s3_client().delete_objects(Bucket=bucket, Delete={"Objects": some, "Quiet": True})
                if failures := answer.get("Errors"):  # the call succeeds even if every key was refused
                    raise ClientError({"Error": {"Code": failures[0]["Code"]}}, "DeleteObjects")

    def persist(self, key: str) -> None:
        """S3 answers a write only once it is durable."""

    def sweep(self, prefix: str = "") -> None:
        """A write that is cut short leaves nothing in S3."""

    def _url(self, key: str) -> str:
        return f"{self.location.rstrip('/')}/{key}"

    def _address(self, key: str) -> dict[str, Any]:
        bucket, name = split_url(self._url(key))
        return {"Bucket": bucket, "Key": name}

"""What every user of S3 shares: one client, and its failures in plain words."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, ParamValidationError

from pipeline.errors import UserError
from pipeline.store.blobs.base import Conflict

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

CONNECTIONS = 32
_REFUSALS = {"AccessDenied", "403", "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken"}
_LOST_RACES = {"PreconditionFailed", "ConditionalRequestConflict"}


def s3_client() -> "S3Client":
    """Set up by the usual AWS variables and files; `AWS_ENDPOINT_URL` names another provider. Safe across threads."""
    return _client(os.getpid(), frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))


@lru_cache(maxsize=1)
def _client(process: int, settings: frozenset[tuple[str, str]]) -> "S3Client":
    """The arguments only key the cache: a client must not cross a fork, or outlive its settings."""
    config = Config(
        retries={"mode": "standard"},
        max_pool_connections=CONNECTIONS,
        connect_timeout=10,
        # Google Cloud Storage and other providers reject the checksums that boto3 adds by default.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    return boto3.Session().client("s3", config=config)


def split_url(url: str) -> tuple[str, str]:
    """The bucket and the key of an s3:// URL."""
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return bucket, key


@contextmanager
def s3_errors(url: str) -> Iterator[None]:
    """Raises what a file system would, or a UserError where the settings are at fault.

    A conditional write that lost is a Conflict, and an outage is ConnectionError.
    """
    try:
        yield
    except NoCredentialsError:
        raise UserError(f"No credentials for {url}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.") from None
    except ParamValidationError:
        raise UserError(f"{url} is not a valid address. Write it as s3://bucket/prefix.") from None
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code", "")
        if code in ("NoSuchKey", "404"):
            raise FileNotFoundError(url) from None
        if code in _LOST_RACES:
            raise Conflict(f"{url} was changed by someone else.") from None
        if code == "NotImplemented":
            raise NotImplementedError(f"The server of {url} lacks a feature of S3: {error}") from None
        if code == "NoSuchBucket":
            raise UserError(f"The bucket of {url} does not exist. Create it, or correct its name.") from None
        if code in _REFUSALS:
            raise UserError(f"S3 refused access to {url} ({code}). Check the credentials and their rights.") from None
        raise ConnectionError(f"S3 failed at {url}: {error}") from None
    except BotoCoreError as error:
        raise ConnectionError(f"S3 could not be reached for {url}: {error}") from None

"""Settings for running unattended."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated
from urllib.parse import urlsplit

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, SecretStr, WithJsonSchema, field_validator

from pipeline.config.base import Settings

MANUAL = "manual"

_NAMED_SCHEDULES = {"hourly": "0 * * * *", "daily": "0 0 * * *", "weekly": "0 0 * * 0", "monthly": "0 0 1 * *"}
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_SPAN = re.compile(r"(\d{1,5}(?:\.\d+)?)\s*(m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)")


def _read_schedule(text: str) -> str:
    schedule = " ".join(text.lower().split())
    schedule = _NAMED_SCHEDULES.get(schedule.removeprefix("@"), schedule)
    if schedule != MANUAL and not _is_cron(schedule):
        raise ValueError(
            f'cannot read {text!r}. Write five cron fields in quotes, such as "0 * * * *" for every hour, '
            f"or one of {', '.join([*_NAMED_SCHEDULES, MANUAL])}"
        )
    return schedule


def _is_cron(schedule: str) -> bool:
    fields = schedule.split()
    # CronSim reads `LW` and `5L`, but Dagster would refuse the whole project over them.
    if len(fields) != 5 or "w" in fields[2] or "l" in fields[4]:
        return False
    try:
        return next(CronSim(schedule, datetime.now(UTC)), None) is not None
    except CronSimError:
        return False


def next_tick(schedule: str, after: datetime) -> datetime | None:
    """When the schedule, read in the zone of `after`, is next due."""
    return None if schedule == MANUAL else next(CronSim(schedule, after)).astimezone(UTC)


def _read_span(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    found = _SPAN.fullmatch(str(value).strip().lower())
    if not found:
        raise ValueError(f"cannot read {value!r} as a length of time. Write a number and a unit: 30m, 6h, 2d or 1w")
    span = timedelta(**{_UNITS[found[2][0]]: float(found[1])})
    if span < timedelta(minutes=1):
        raise ValueError(f"{value} is too short. The least is 1m")
    return span


def _read_limit(value: object) -> timedelta | None:
    # YAML reads `off` and `no` as false.
    unlimited = value is None or value is False or str(value).strip().lower() in ("never", "none", "off")
    return None if unlimited else _read_span(value)


Schedule = Annotated[str, AfterValidator(_read_schedule)]
Span = Annotated[timedelta, BeforeValidator(_read_span), WithJsonSchema({"type": "string"})]
Limit = Annotated[
    timedelta | None, BeforeValidator(_read_limit), WithJsonSchema({"type": ["string", "boolean", "null"]})
]


class Freshness(Settings):
    """How old each source's newest row may be, such as 6h or 2d, or `never` for no limit."""

    requests: Limit = timedelta(days=1)
    events: Limit = timedelta(days=1)
    exposures: Limit = timedelta(days=1)
    routing: Limit = None
    runs: Limit = timedelta(days=7)
    card_events: Limit = timedelta(days=7)
    trials: Limit = None
    grace: Span = timedelta(hours=2)
    """How late a scheduled run may be before readers are told that the pipeline has stopped."""

    def limit(self, table: str, schedule: str) -> timedelta | None:
        """A project that is run by hand studies the past, so only the limits that it sets itself apply."""
        if schedule == MANUAL and table not in self.model_fields_set:
            return None
        limit: timedelta | None = getattr(self, table, None)
        return limit


def _web_address(text: str) -> str:
    address = text.strip()
    parts = urlsplit(address)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"[\s<>|]", address):
        raise ValueError("this is not a web address. Write one that starts with https://")
    return address


SiteUrl = Annotated[str, AfterValidator(lambda text: _web_address(text).removesuffix("index.html").rstrip("/"))]


class Notify(Settings):
    """Where to announce a verdict, a failed check, a stale source or a failed run."""

    webhook: SecretStr
    """An incoming webhook of Slack, or of anything that takes its form. It is a secret: write ${NAME}."""

    @field_validator("webhook")
    @classmethod
    def _is_a_web_address(cls, webhook: SecretStr) -> SecretStr:
        return SecretStr(_web_address(webhook.get_secret_value()))

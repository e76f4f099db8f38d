"""Faults that pass by themselves, so that trying again may help."""

from pipeline.errors import UserError


class OutageError(UserError, ConnectionError):
    """A server that the project names cannot be reached for now."""


def is_outage(error: BaseException | None) -> bool:
    """Also if the error was raised in place of one, as when a message gains the name of its source."""
    return error is not None and (isinstance(error, ConnectionError) or is_outage(error.__context__))

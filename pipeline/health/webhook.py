"""Posting a message in the form that Slack's incoming webhooks take."""

import html
import json
import re
import time
from collections.abc import Sequence
from http import HTTPStatus
from http.client import HTTPException
from urllib import error, request

from pipeline.config.project import Project

TIMEOUT_SECONDS = 10
_ATTEMPTS = 3
_LONGEST_PAUSE_SECONDS = 30  # If it asks for more, the message goes with the next run.
# Slack splits a message past 4,000 characters.
_ROOM = 3500
_LONGEST_LINE = 400


class UndeliveredError(Exception):
    """The message says why, and never holds the address."""


class _NoRedirects(request.HTTPRedirectHandler):
    """A redirected POST turns into a GET, which would succeed and lose the message."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def post(project: Project, lines: Sequence[str]) -> None:
    """Posts the lines as one message. If the webhook asks for a pause (HTTP 429), it waits and tries again."""
    if not project.notify:
        return
    body = json.dumps({"text": message(project, lines), "mrkdwn": False, "unfurl_links": False}).encode()
    sent = request.Request(project.notify.webhook.get_secret_value(), body, {"Content-Type": "application/json"})
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            request.build_opener(_NoRedirects).open(sent, timeout=TIMEOUT_SECONDS).close()
            return
        except error.HTTPError as refusal:
            refusal.close()
            asked = refusal.headers.get("Retry-After", "")
            pause = int(asked) if asked.isdecimal() else 1
            if refusal.code != HTTPStatus.TOO_MANY_REQUESTS or not attempts_left or pause > _LONGEST_PAUSE_SECONDS:
                raise UndeliveredError(f"it answered with HTTP {refusal.code}") from None
            time.sleep(pause)
        except (OSError, HTTPException, ValueError) as failure:
            cause = type(getattr(failure, "reason", failure)).__name__
            raise UndeliveredError(f"it could not be reached: {cause}") from None


def message(project: Project, lines: Sequence[str]) -> str:
    text = _as_text(project.title)
    for number, line in enumerate(lines):
        item = f"\n• {_as_text(line)}"
        if len(text) + len(item) > _ROOM:
            text += f"\n… and {len(lines) - number:,} more, on the Changes and Health pages."
            break
        text += item
    return f"{text}\n{html.escape(project.site_url, quote=False)}/index.html" if project.site_url else text


def _as_text(words: str) -> str:
    """Returns the words on one line, unable to make a link or to call a channel."""
    line = " ".join(words.split())
    line = line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…"
    return re.sub(r"(?<!\w)@(?=\w)", "@\u200b", html.escape(line, quote=False))

"""The server's error responses."""

import json
from collections.abc import Mapping, Sequence

from pydantic import BaseModel
from starlette.responses import Response

from pipeline.dashboards.editing import EditConflict, NoSuchDashboard
from pipeline.dashboards.refusals import Invalid, Refusal, TooManyRuns, Unanswerable

_STATUSES = {NoSuchDashboard: 404, EditConflict: 409, Unanswerable: 412, TooManyRuns: 413}


class Mistake(BaseModel):
    field: str
    message: str


class ErrorBody(BaseModel):
    """`detail` gives the cause and the fix. Each of `mistakes` points at a part of the body, such as `group_by.0`."""

    detail: str
    mistakes: list[Mistake]


def problem(
    status: int, detail: str, mistakes: Sequence[Refusal] = (), headers: Mapping[str, str] | None = None
) -> Response:
    # As ASCII, since a message may quote half of a surrogate pair that came in the request.
    listed = [{"field": mistake.field, "message": str(mistake)} for mistake in mistakes]
    return Response(json.dumps({"detail": detail, "mistakes": listed}), status, headers, "application/json")


def refused(refusal: Refusal) -> Response:
    mistakes = refusal.mistakes if isinstance(refusal, Invalid) else [refusal]
    return problem(_STATUSES.get(type(refusal), 422), str(refusal), mistakes)

"""What each endpoint is handed."""

from typing import Annotated, Any

from fastapi import Depends, HTTPException, Path, Request
from pydantic import BaseModel, WrapValidator

from pipeline.dashboards.refusals import checked
from pipeline.dashboards.saved import is_group
from pipeline.server.access import Visitor
from pipeline.server.problems import ErrorBody
from pipeline.server.workspace import Workspace


async def _workspace(request: Request) -> Workspace:
    workspace: Workspace = request.app.state.workspace
    return workspace


async def _visitor(request: Request) -> Visitor:
    visitor: Visitor = request.state.visitor
    return visitor


TheWorkspace = Annotated[Workspace, Depends(_workspace)]
TheVisitor = Annotated[Visitor, Depends(_visitor)]


async def _group(group: Annotated[str, Path(examples=["default"])], visitor: TheVisitor) -> str:
    if not visitor.may_use(group):
        raise HTTPException(403, f"Your token is not for this group. It is for {', '.join(visitor.groups)}.")
    if not is_group(group):
        raise HTTPException(404, "A group's name must be one that a folder can have, of at most 100 bytes.")
    return group


TheGroup = Annotated[str, Depends(_group)]


def in_plain_words(model: type[BaseModel]) -> WrapValidator:
    """A body's mistakes are worded as those of a dashboard file are."""

    def check(value: object, _: object) -> BaseModel:
        if not isinstance(value, dict):
            raise ValueError("not a JSON object")
        return checked(model, value)

    return WrapValidator(check)


def refusals(**reasons: str) -> dict[int | str, dict[str, Any]]:
    """For the OpenAPI schema: what any endpoint may answer, and `_409="..."` for what only some do."""
    usual = {
        400: "The Host is foreign, or the body is not JSON.",
        401: "The token is missing or unknown.",
        403: "The token is not for this group, or the Origin is foreign.",
        404: "There is no such group or dashboard.",
        413: "The body or the cohort is too large.",
        422: "The request is refused, with the key at fault and near ones.",
    }
    every = usual | {int(status.removeprefix("_")): reason for status, reason in reasons.items()}
    answers: dict[int | str, dict[str, Any]] = {
        status: {"model": ErrorBody, "description": every[status]} for status in sorted(every)
    }
    answers[413]["content"] = {"text/plain": {"schema": {"type": "string"}}}  # of a body that is too large
    return answers

"""The endpoints that keep saved dashboards."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Body, Header, HTTPException, Query, Response

from pipeline.dashboards import editing
from pipeline.dashboards.definition import Chart
from pipeline.dashboards.refusals import Refusal, checked
from pipeline.dashboards.report import check_answerable, header_and_charts
from pipeline.dashboards.saved import StoredDashboard, name_key
from pipeline.server.bodies import DashboardSave, DashboardText, ListedDashboard, SavedDashboard
from pipeline.server.dependencies import TheGroup, TheWorkspace, in_plain_words, refusals
from pipeline.server.workspace import Workspace
from reports import paths

router = APIRouter(prefix="/api/g/{group}/dashboards", tags=["Dashboards"], responses=refusals())

Save = Annotated[DashboardSave, Body(), in_plain_words(DashboardSave)]
IfMatch = Annotated[str | None, Header(description="The version that was read, as its ETag gave it.")]

CheckRuns = Annotated[bool, Query(description="Refuse a dashboard that asks for what the runs do not have.")]

_TAKEN, _CHANGED = "The name is taken.", "Someone else has saved since this version."
_UNANSWERABLE = "With `check_runs`: the dashboard asks for what the runs do not have."


@router.get("", summary="List a group's dashboards")
def list_dashboards(group: TheGroup, workspace: TheWorkspace) -> list[ListedDashboard]:
    pages = workspace.published_pages(group)
    listed = [_listed(saved, pages) for saved in workspace.repository.of_group(group)]
    return sorted(listed, key=lambda each: each.name.casefold())


@router.post("", status_code=201, summary="Create a dashboard", responses=refusals(_409=_TAKEN, _412=_UNANSWERABLE))
def create_dashboard(
    group: TheGroup, workspace: TheWorkspace, body: Save, response: Response, check_runs: CheckRuns = False
) -> SavedDashboard:
    """The next run of the pipeline publishes it."""
    if check_runs:
        check_answerable(body, workspace.runs.current().runs)

    def is_free(id_: str) -> bool:
        # A deleted dashboard's page stays up until the next run, and must not pass for this one's.
        return name_key(workspace.published_name(group, id_) or body.name) == name_key(body.name)

    return _whole(editing.create(workspace.repository, group, body, is_free), workspace, response)


@router.get("/{id}", summary="Read a dashboard")
def read_dashboard(group: TheGroup, id: str, workspace: TheWorkspace, response: Response) -> SavedDashboard:
    return _whole(editing.find(workspace.repository, group, id), workspace, response)


@router.put(
    "/{id}",
    summary="Replace a dashboard",
    responses=refusals(_409=f"{_TAKEN} Or: {_CHANGED}", _412=_UNANSWERABLE, _428="No version is given."),
)
def replace_dashboard(
    group: TheGroup,
    id: str,
    workspace: TheWorkspace,
    body: Save,
    response: Response,
    if_match: IfMatch = None,
    check_runs: CheckRuns = False,
) -> SavedDashboard:
    """Needs the version that it replaces, in the body or as If-Match, so that no save is overwritten unseen."""
    editing.find(workspace.repository, group, id)
    version = _version(if_match) or body.version
    if not version:
        raise HTTPException(428, "Say which version this replaces: send the `version` that you read, or If-Match.")
    if check_runs:
        check_answerable(body, workspace.runs.current().runs)
    return _whole(editing.update(workspace.repository, group, id, body, version), workspace, response)


@router.get("/{id}/text", summary="Read a dashboard as YAML")
def read_text(group: TheGroup, id: str, workspace: TheWorkspace) -> DashboardText:
    """Also opens a dashboard that has a mistake, so that it can be mended."""
    saved = editing.find(workspace.repository, group, id)
    return DashboardText(text=editing.text_of(saved), version=saved.version)


@router.put(
    "/{id}/text",
    summary="Replace a dashboard with YAML",
    responses=refusals(_409=f"{_TAKEN} Or: {_CHANGED}", _412=_UNANSWERABLE),
)
def replace_text(
    group: TheGroup,
    id: str,
    workspace: TheWorkspace,
    body: Annotated[DashboardText, Body(), in_plain_words(DashboardText)],
    response: Response,
    check_runs: CheckRuns = False,
) -> SavedDashboard:
    """The text must be a valid dashboard. A file then holds it as it was sent."""
    dashboard = editing.parse_text(body.text)
    if check_runs:
        check_answerable(dashboard, workspace.runs.current().runs)
    saved = editing.update(workspace.repository, group, id, dashboard, body.version, body.text)
    return _whole(saved, workspace, response)


@router.delete("/{id}", status_code=204, summary="Delete a dashboard", responses=refusals(_409=_CHANGED))
def delete_dashboard(group: TheGroup, id: str, workspace: TheWorkspace, if_match: IfMatch = None) -> None:
    """With If-Match, only if nobody has changed it since."""
    editing.delete(workspace.repository, group, id, _version(if_match) or editing.ANY_VERSION)


def _version(if_match: str | None) -> str | None:
    return if_match and if_match.removeprefix("W/").strip('"')


def _page(saved: StoredDashboard, published: set[str]) -> str | None:
    page = paths.page_of(paths.dashboard_folder(saved.group, saved.id))
    return f"/{page}" if page in published else None


def _listed(saved: StoredDashboard, published: set[str]) -> ListedDashboard:
    description, count, error = "", 0, None
    try:
        header, charts = header_and_charts(saved)
        description, count = header.description, len(charts)
    except Refusal as refusal:
        error = str(refusal)
    known = {"id": saved.id, "version": saved.version, "name": saved.name, "page": _page(saved, published)}
    return ListedDashboard(**known, description=description, chart_count=count, error=error)


def _whole(saved: StoredDashboard, workspace: Workspace, response: Response) -> SavedDashboard:
    header, charts = header_and_charts(saved)
    response.headers["ETag"] = f'"{saved.version}"'
    known = {"id": saved.id, "version": saved.version, "page": _page(saved, workspace.published_pages(saved.group))}
    return SavedDashboard.model_validate(dict(header) | known | {"charts": list(map(_chart, charts))})


def _chart(raw: dict[str, Any]) -> Chart | dict[str, Any]:
    with suppress(Refusal):
        return checked(Chart, raw)
    return raw

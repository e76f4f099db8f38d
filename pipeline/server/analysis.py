"""The endpoints that answer questions about runs."""

import json
from typing import Annotated

from fastapi import APIRouter, Body, Response

from pipeline.dashboards.cohort import select
from pipeline.dashboards.fields import FieldList, list_fields
from pipeline.dashboards.loading import LoadedRuns
from pipeline.dashboards.query import answer
from pipeline.dashboards.refusals import Refusal
from pipeline.dashboards.report import chart_report
from pipeline.server.bodies import FieldsRequest, Preview, PreviewRequest, QueryRequest, RunsStatus
from pipeline.server.dependencies import TheGroup, TheWorkspace, in_plain_words, refusals
from reports.models.dashboard import QueryResult
from reports.page import Page
from reports.pages.dashboard import chart_html

NOTES = "Readout-Notes"

router = APIRouter(prefix="/api/g/{group}/runs/analysis", tags=["Questions"], responses=refusals())


@router.get("/status", summary="Find out whether the runs have changed")
def status(_: TheGroup, workspace: TheWorkspace) -> RunsStatus:
    """The builder asks every few seconds, and draws its previews again when `revision` changes."""
    loaded = workspace.runs.current()
    return RunsStatus(revision=loaded.revision, notes=_notes(loaded))


@router.post("/fields", response_model=FieldList, summary="List a cohort's dimensions and measures")
def fields(
    _: TheGroup, workspace: TheWorkspace, body: Annotated[FieldsRequest, Body(), in_plain_words(FieldsRequest)]
) -> Response:
    """As `readout analyze --list-fields --json`."""
    loaded = workspace.runs.current()
    return _answer(list_fields(select(loaded.runs, body.cohort), body.grain).to_json(), loaded)


@router.post("/query", response_model=QueryResult, summary="Answer a query")
def query(
    _: TheGroup, workspace: TheWorkspace, body: Annotated[QueryRequest, Body(), in_plain_words(QueryRequest)]
) -> Response:
    """As `readout analyze --json`."""
    loaded = workspace.runs.current()
    return _answer(answer(select(loaded.runs, body.cohort), body).to_json(), loaded)


@router.post("/preview", response_model=Preview, summary="Draw a chart")
def preview(
    _: TheGroup, workspace: TheWorkspace, body: Annotated[PreviewRequest, Body(), in_plain_words(PreviewRequest)]
) -> Response:
    """What the builder shows while a chart is edited."""
    loaded = workspace.runs.current()
    selection = select(loaded.runs, body.cohort)
    try:
        chart = chart_report(selection, body.chart, body.filters)
    except Refusal as refusal:
        raise refusal.within("chart") from None
    page = Page(workspace.site_info, "index.html")
    page.first_view = False
    html = chart_html(page, chart, light=False) if selection.size else '<p class="muted">No runs match.</p>'
    return _answer(Preview(title=chart.title, html=html).model_dump_json().encode(), loaded)


def _notes(loaded: LoadedRuns) -> list[str]:
    return [note[:500] for note in (*loaded.failures, *loaded.notes)]


def _answer(content: bytes, loaded: LoadedRuns) -> Response:
    notes = _notes(loaded)
    return Response(content, media_type="application/json", headers={NOTES: json.dumps(notes)} if notes else None)

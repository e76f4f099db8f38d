"""What the API takes and gives, beside the query's own models."""

from typing import Any

from pydantic import BaseModel, Field, model_validator

from pipeline.config.base import Settings
from pipeline.dashboards.definition import Chart, Cohort, Dashboard, DashboardHeader, Filters, Query
from reports.models.dashboard import Grain


class FieldsRequest(Settings):
    cohort: Cohort = Cohort()
    grain: Grain = "run"


class QueryRequest(Query):
    """A cohort and a chart's query. A whole chart may be sent: its title, kind and error bars are ignored."""

    cohort: Cohort = Cohort()

    @model_validator(mode="before")
    @classmethod
    def _only_the_query(cls, data: Any) -> Any:
        return _without(data, Chart.model_fields.keys() - Query.model_fields.keys())


class PreviewRequest(Settings):
    cohort: Cohort = Cohort()
    filters: Filters = Field([], description="The dashboard's.")
    chart: Chart


class Preview(BaseModel):
    title: str
    html: str = Field(description="The chart as the site shows it, with its table and CSV.")


class RunsStatus(BaseModel):
    revision: str = Field(description="Changes whenever the runs do.")
    notes: list[str] = Field(description="On sources that failed, and rows that were set aside.")


class DashboardText(Settings):
    text: str = Field(description="The dashboard as YAML.")
    version: str = Field(description="The version that was read, which a PUT replaces.")


class DashboardSave(Dashboard):
    """A dashboard. What a GET answered may be sent back whole."""

    version: str | None = None
    """The version that this one replaces. If-Match may carry it instead, and `*` replaces any."""

    @model_validator(mode="before")
    @classmethod
    def _without_what_we_added(cls, data: Any) -> Any:
        return _without(data, {"id", "page"})


class SavedDashboard(DashboardHeader):
    id: str
    version: str
    """Send it back with a change."""
    page: str | None = None
    """Where the site has it, once a run has published it."""
    charts: list[Chart | dict[str, Any]]
    """One with a mistake is given as it was written."""


class ListedDashboard(BaseModel):
    id: str
    version: str
    name: str
    description: str
    chart_count: int
    page: str | None = Field(description="Where the site has it, once a run has published it.")
    error: str | None = Field(description="Why it can be opened only as text.")


class SignIn(Settings):
    token: str


def _without(data: Any, keys: set[str]) -> Any:
    return {key: value for key, value in data.items() if key not in keys} if isinstance(data, dict) else data

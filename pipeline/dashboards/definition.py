"""A query and a saved dashboard, as users write them in a file, on the command line or to the API."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from pipeline.config.base import Settings
from pipeline.config.spelling import snake_case
from pipeline.dashboards.grammar import Filter, KnobCondition, Measure
from reports.models.dashboard import ChartKind, Grain

Sort = Literal["group", "measure_ascending", "measure_descending"]

MAX_CHARTS = 100

# The fewest and most group-by keys of each kind of chart.
_KEYS: dict[ChartKind, tuple[int, int]] = {
    "bar": (1, 2),
    "line": (1, 2),
    "scatter": (1, 2),
    "heatmap": (2, 2),
    "table": (0, 2),
}


def _parsing(parse: Callable[[str], object]) -> AfterValidator:
    def check(text: str) -> str:
        parse(text)
        return text

    return AfterValidator(check)


def _as_list(value: object) -> object:
    return [] if value is None else [value] if isinstance(value, str | int | float) else value


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("Give it a name.")
    if re.search(r"[\x00-\x1f]", text.strip()):
        raise ValueError("A name must be one line, with no control characters.")
    return text.strip()


_ANY_CASE = BeforeValidator(lambda word: snake_case(word) if isinstance(word, str) else word)

Item = TypeVar("Item")
Several = Annotated[list[Item], BeforeValidator(_as_list)]  # one item may stand for a list of it

Text = Annotated[str, Field(max_length=10_000)]
MeasureText = Annotated[Text, _parsing(Measure.parse), Field(examples=["success:mean"])]
FilterText = Annotated[Text, _parsing(Filter.parse), Field(examples=["status:in:scenario_complete"])]
KnobText = Annotated[Text, _parsing(KnobCondition.parse), Field(examples=["round_count>=10"])]
Filters = Annotated[Several[FilterText], Field(max_length=100)]


class _Part(Settings):
    model_config = ConfigDict(use_attribute_docstrings=True)  # for the API's description of itself

    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


class Cohort(_Part):
    """The runs to look at. With no condition, all of them."""

    scenario: Several[Text] = []
    """Runs of any of these scenarios."""
    label: Annotated[Several[Text], Field(max_length=100)] = []
    """Runs with all of these labels."""
    run_id_contains: Text | None = None
    """Runs whose id contains this, in any case."""
    status: Several[Text] = []
    """Runs with any of these statuses."""
    contains_agent_id: Text | None = None
    """Runs with this agent on their roster."""
    knob: Annotated[Several[KnobText], Field(max_length=100)] = []
    """Runs that meet all of these conditions."""
    run_id: Several[Text] = []
    """Exactly these runs. It cannot be mixed with the other conditions."""

    @field_validator("run_id")
    @classmethod
    def _stands_alone(cls, run_ids: list[str], info: ValidationInfo) -> list[str]:
        if run_ids and (others := [name for name, value in info.data.items() if value]):
            raise ValueError(
                "Runs that are named by id cannot be mixed with other conditions. Clear one or the other. "
                f"Here `run_id` is mixed with `{'` and `'.join(others)}`."
            )
        return run_ids

    @property
    def in_words(self) -> list[str]:
        conditions = [
            self.scenario and f"scenario is {' or '.join(self.scenario)}",
            *(f"has label {label}" for label in self.label),
            self.run_id_contains and f"run id contains {self.run_id_contains}",
            self.status and f"status is {' or '.join(self.status)}",
            self.contains_agent_id and f"has agent {self.contains_agent_id}",
            *(str(KnobCondition.parse(text)) for text in self.knob),
            self.run_id and f"{len(set(self.run_id)):,} named by id",
        ]
        return [condition for condition in conditions if isinstance(condition, str) and condition]


class Query(_Part):
    """A question about a cohort."""

    grain: Annotated[Grain, _ANY_CASE] = "run"
    """What one row is."""
    group_by: Several[Text] = []
    """At most two dimensions: the x axis, then the series."""
    measures: Annotated[Several[MeasureText], Field(max_length=24)]
    """Each is [source:]key:aggregate."""
    filters: Filters = []
    """Each is key:operator[:a,b]."""
    sort: Annotated[Sort, _ANY_CASE] = "group"
    sort_measure: int = 0
    """The measure to sort by, counted from 0."""

    @field_validator("group_by")
    @classmethod
    def _two_different_keys(cls, keys: list[str]) -> list[str]:
        if len(keys) > 2:
            raise ValueError("Group by at most two keys: one for the x axis and one for the series.")
        if len(set(keys)) < len(keys):
            raise ValueError(f"Group by {keys[0]!r} only once.")
        return keys

    @field_validator("measures")
    @classmethod
    def _enough_measures(cls, measures: list[str], info: ValidationInfo) -> list[str]:
        if not measures:
            raise ValueError("Choose at least one measure. Write it as in `success:mean`.")
        grain = info.data.get("grain")
        if grain in ("round", "keyed") and all(Measure.parse(text).source != "metric" for text in measures):
            raise ValueError(f"At the {grain} grain the rows come from metrics, so choose at least one metric measure.")
        return measures

    @field_validator("sort_measure")
    @classmethod
    def _names_a_measure(cls, place: int, info: ValidationInfo) -> int:
        measures = info.data.get("measures")
        if measures and not 0 <= place < len(measures):
            raise ValueError(f"The measure to sort by counts from 0, so it must be 0 to {len(measures) - 1}.")
        return place

    @property
    def parsed_measures(self) -> list[Measure]:
        return [Measure.parse(text) for text in self.measures]


class Chart(Query):
    title: Annotated[str, Field(max_length=300)] = ""
    kind: Annotated[ChartKind, _ANY_CASE] = Field("table", validate_default=True)
    error_bars: MeasureText | None = None
    """Another measure of a bar or line chart, drawn as a spread on each side."""

    @field_validator("kind")
    @classmethod
    def _fits_the_query(cls, kind: ChartKind, info: ValidationInfo) -> ChartKind:
        fewest, most = _KEYS[kind]
        if "group_by" in info.data and len(info.data["group_by"]) < fewest:
            wanted = "two dimensions" if fewest == most else "one or two dimensions"
            raise ValueError(
                f"A {kind} chart must be grouped by {wanted}. Choose what to group by, or make it a table."
            )
        if kind == "scatter" and len(info.data.get("measures", "xy")) < 2:
            raise ValueError("A scatter chart needs two measures, one for each axis.")
        return kind

    @field_validator("error_bars")
    @classmethod
    def _is_another_measure(cls, text: str | None, info: ValidationInfo) -> str | None:
        if text is None or not {"kind", "measures"} <= info.data.keys():
            return text
        if info.data["kind"] not in ("bar", "line"):
            raise ValueError("Only bar and line charts have error bars.")
        measures = {Measure.parse(measure) for measure in info.data["measures"]}
        if Measure.parse(text) not in measures or len(measures) < 2:
            raise ValueError(f"Error bars come from another of the chart's measures. List `{text}` beside the first.")
        return text


class DashboardHeader(_Part):
    """All of a dashboard but its charts."""

    name: Annotated[str, Field(max_length=200), AfterValidator(_not_blank)]
    """No other dashboard of the group may have it."""
    description: Text = ""
    cohort: Cohort = Cohort()
    filters: Filters = []
    """Added to each chart's own."""


class Dashboard(DashboardHeader):
    """Queries that every run of the pipeline answers afresh."""

    charts: Annotated[list[Chart], Field(max_length=MAX_CHARTS)] = []

"""`readout analyze`: one dashboard query in the terminal."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pipeline.cli.options import DEFAULT_CONFIG, ConfigOption
from pipeline.cli.runs_dir import RunsDirOption, project_for
from pipeline.cli.terminal import print_table, printable, say
from pipeline.errors import UserError

if TYPE_CHECKING:
    from pipeline.config.project import Project
    from pipeline.dashboards.fields import FieldList
    from pipeline.dashboards.loading import LoadedRuns
    from reports.models.dashboard import QueryResult

Texts = list[str] | None


def _cohort(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Which runs")


def _query(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Query")


def analyze(
    context: typer.Context,
    config: ConfigOption = DEFAULT_CONFIG,
    runs_dir: RunsDirOption = None,
    scenario: Annotated[Texts, _cohort("NAME", "Runs of any of these scenarios.")] = None,
    label: Annotated[Texts, _cohort("LABEL", "Runs with all of these labels.")] = None,
    run_id_contains: Annotated[str | None, _cohort("TEXT", "Runs whose id contains this, in any case.")] = None,
    status: Annotated[Texts, _cohort("STATUS", "Runs with any of these statuses.")] = None,
    contains_agent_id: Annotated[str | None, _cohort("ID", "Runs in which this agent took part.")] = None,
    knob: Annotated[Texts, _cohort("CONDITION", "Runs whose settings meet this, such as 'budget>=200'.")] = None,
    run_id: Annotated[Texts, _cohort("ID", "Exactly these runs, in place of the conditions above.")] = None,
    measure: Annotated[Texts, _query("MEASURE", "What to compute, as in run_column:total_cost_usd:sum.")] = None,
    group_by: Annotated[Texts, _query("KEY", "A dimension to group by. Repeat for a second.")] = None,
    filter: Annotated[
        Texts, _query("FILTER", "key:operator:a,b, with in, not_in, contains, gte, lte, is_empty or is_not_empty.")
    ] = None,
    grain: Annotated[
        Literal["run", "round", "agent", "keyed"], _query("GRAIN", "A row per run, round, agent or keyed number.")
    ] = "run",
    sort: Annotated[
        Literal["group", "measure_ascending", "measure_descending"],
        _query("ORDER", "group, measure_ascending or measure_descending."),
    ] = "group",
    sort_measure: Annotated[int, _query("N", "The measure to sort by, counted from 0.")] = 0,
    list_fields: Annotated[bool, typer.Option("--list-fields", help="List the dimensions and measures.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Query agent or simulation runs: filter them, group them, and aggregate each group."""
    from pipeline.dashboards import fields
    from pipeline.dashboards.cohort import select
    from pipeline.dashboards.definition import Cohort, Query
    from pipeline.dashboards.query import answer
    from pipeline.dashboards.refusals import checked

    if as_json and as_csv:
        raise UserError("Choose one of --json and --csv.")
    if not (measure or list_fields):
        raise UserError("Name a measure, such as --measure success:mean. --list-fields lists the measures.")
    cohort = checked(Cohort, {name: context.params[name] for name in Cohort.model_fields})
    question = {"group_by": group_by, "measures": measure, "filters": filter, "sort_measure": sort_measure}
    query = None if list_fields else checked(Query, {"grain": grain, "sort": sort} | question)

    loaded = _load(project_for(context, config, runs_dir), runs_dir)
    selection = select(loaded.runs, cohort)
    found = answer(selection, query) if query else fields.list_fields(selection, grain)
    if as_json:
        _write(found.to_json())
    elif isinstance(found, fields.FieldList):
        _print_fields(found, as_csv)
    else:
        _print_result(found, as_csv, selection.size)
    if not isinstance(found, fields.FieldList) and found.truncated:
        _remark(f"Truncated: these are the first {len(found.rows):,} of {found.group_count:,} groups.")
    if found.missing_run_ids:
        _remark(f"These runs no longer exist: {', '.join(found.missing_run_ids)}")
    for note in (*(() if isinstance(found, fields.FieldList) else found.warnings), *loaded.notes):
        _remark(note)


def _load(project: "Project", runs_dir: Path | None) -> "LoadedRuns":
    from pipeline.dashboards.folder_source import FolderRuns

    if runs_dir:
        loaded = FolderRuns(project, runs_dir, watch=False).load()
        if not len(loaded.runs):
            loaded.notes.append(f"{runs_dir} holds no run: no <scenario>/<epoch>/<scenario>.jsonl is directly in it.")
        return loaded
    if "runs" not in project.sources:
        raise UserError("The project has no `runs` under `sources`. Add it, or name a folder with --runs-dir.")
    from pipeline.dashboards.sources import ProjectRuns
    from pipeline.store.store import Store

    loaded = ProjectRuns(project, Store.open(project)).load()
    if loaded.failures:
        raise UserError("\n".join(loaded.failures))
    return loaded


def _remark(text: str) -> None:
    """On standard error, so that it is seen beside JSON and CSV too."""
    typer.secho(printable(text), fg="yellow", err=True)


def _write(data: bytes) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def _print_result(result: "QueryResult", as_csv: bool, cohort_size: int) -> None:
    from reports import dashboard_table
    from reports.spreadsheet import csv_text

    if as_csv:
        _write(csv_text(*dashboard_table.for_csv(result)).encode())
    elif not result.rows:
        say("No rows are left at this grain, after the filters." if cohort_size else "No runs match.")
    else:
        head, rows = dashboard_table.printed(result, in_terminal=True)
        print_table(head, rows, right=range(len(result.group_by), len(head)))
        say(f"\n{dashboard_table.basis(result)}")


def _print_fields(fields: "FieldList", as_csv: bool) -> None:
    from reports.formats import count
    from reports.models.dashboard import EMPTY
    from reports.spreadsheet import csv_text

    names = [field.key if field.source == "metric" else f"{field.source}:{field.key}" for field in fields.measures]
    measures = list(zip(names, fields.measures, strict=True))
    if as_csv:
        rows = [("dimension", each.key, each.rows_with_value, each.distinct_count, "") for each in fields.dimensions]
        others = [("measure", name, each.rows_with_value, None, each.score_unit) for name, each in measures]
        _write(csv_text(("field", "key", "rows_with_value", "distinct_count", "unit"), [*rows, *others]).encode())
        return
    if not fields.run_count:
        say("No runs match.")
        return
    dimensions = []
    for each in fields.dimensions:
        common = ", ".join(value.value or EMPTY for value in each.values[:12])
        is_whole = len(common) <= 60 and each.distinct_count <= 12
        shown = common if is_whole else common[:59] + "…"
        dimensions.append((each.key, count(each.rows_with_value), count(each.distinct_count), shown))
    print_table(("dimension", "rows", "distinct", "values"), dimensions, right={1, 2})
    say()
    listed = [(name, count(each.rows_with_value), each.score_unit) for name, each in measures]
    print_table(("measure", "rows", "unit"), listed, right={1})
    say(f"\n{count(fields.run_count, 'run')}, {count(fields.observation_count, 'row')} at the {fields.grain} grain")

"""`readout compare`"""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from pipeline.cli.terminal import complain, say
from pipeline.errors import UserError

_USERS, _TRIALS, _FILE = "With a row per user", "With a row per trial", "Reading the file"


def _column(purpose: str, panel: str | None = None) -> Any:
    return typer.Option(metavar="COLUMN", help=purpose, rich_help_panel=panel)


def _option(purpose: str, panel: str | None, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, metavar=metavar, help=purpose, rich_help_panel=panel)


def compare(
    file: Annotated[Path, typer.Argument(help="A CSV, JSON, Parquet or Excel file.")],
    variant: Annotated[str, _column("The variant of each row, such as the group or the model.")],
    baseline: Annotated[
        str | None, _option("The variant in use today. By default, one named like control.", None, metavar="VARIANT")
    ] = None,
    lower: Annotated[list[str] | None, _column("A column in which lower is better. Repeat for more.")] = None,
    higher: Annotated[list[str] | None, _column("A column in which higher is better. Repeat for more.")] = None,
    fail_if_worse: Annotated[
        bool, _option("Exit with 1 if a variant is confirmed worse than the baseline.", None, "--fail-if-worse")
    ] = False,
    out: Annotated[Path | None, _option("Where the report goes. By default NAME-report.", None, metavar="DIR")] = None,
    user: Annotated[
        str | None, _column("The user's id. By default user_id, or else each row is a user.", _USERS)
    ] = None,
    weights: Annotated[
        str | None, _option("The random split that was planned: equal, or a=90,b=10.", _USERS, metavar="SPLIT")
    ] = None,
    primary: Annotated[str | None, _column("The metric that the recommendation rests on.", _USERS)] = None,
    final: Annotated[
        bool, _option("The test ended as planned, and this is the only look. Ranges narrow.", _USERS, "--final")
    ] = False,
    adjust_for: Annotated[
        str | None, _column("A number known before the test, such as last month's spend. Ranges narrow.", _USERS)
    ] = None,
    empty_is_zero: Annotated[bool, _option("Read an empty cell as 0.", _USERS, "--empty-is-zero")] = False,
    task: Annotated[str | None, _column("The task's id. Variants are compared task by task.", _TRIALS)] = None,
    score: Annotated[str | None, _column("The score. By default one named like score or passed.", _TRIALS)] = None,
    cost: Annotated[str | None, _column("The cost in US dollars. By default cost_usd or cost.", _TRIALS)] = None,
    group: Annotated[str | None, _column("What related tasks share, such as a repository.", _TRIALS)] = None,
    no_cluster: Annotated[
        bool, _option("Treat groups as categories, which do not widen the ranges.", _TRIALS, "--no-cluster")
    ] = False,
    margin: Annotated[
        str | None, _option("How far behind the best value may be. By default 2%.", _TRIALS, metavar="PERCENT")
    ] = None,
    scale: Annotated[str | None, _option("The lowest and highest possible score.", _TRIALS, metavar="LOW,HIGH")] = None,
    time: Annotated[str | None, _column("The time of each row.", _FILE)] = None,
    decimal: Annotated[Literal["point", "comma"] | None, _option("The decimal mark.", _FILE)] = None,
    date_order: Annotated[Literal["day_first", "month_first"] | None, _option("How to read 01/02/2026.", _FILE)] = None,
    encoding: Annotated[str, _option("The text encoding.", _FILE)] = "utf-8",
    sheet: Annotated[str | None, _option("The sheet of a workbook.", _FILE)] = None,
) -> None:
    """Compare variants from one file: an A/B test with a row per user, or with --task an evaluation."""
    from pydantic import ValidationError

    from pipeline.cli.compare_output import print_report
    from pipeline.compare.folder import check_folder, write_pages
    from pipeline.compare.options import CompareOptions
    from pipeline.compare.sheet import read_sheet
    from pipeline.config.sources import Source
    from reports.site import SiteInfo, render_site, summarise

    if task:
        of_users = {"user": user, "weights": weights, "final": final, "adjust-for": adjust_for}
        _refuse(of_users | {"empty-is-zero": empty_is_zero}, "is for a file with a row per user. Remove it or --task")
    else:
        of_trials = {"score": score, "cost": cost, "group": group, "no-cluster": no_cluster, "margin": margin}
        _refuse(of_trials | {"scale": scale}, "is for a file with a row per trial. Remove it, or add --task COLUMN")
    name = re.sub(r"(\.[A-Za-z]\w*)+$", "", file.name).strip() or "comparison"
    folder = out or Path(f"{name}-report")
    check_folder(folder)
    try:
        source = Source(path=str(file), decimal=decimal, date_order=date_order, encoding=encoding, sheet=sheet)
        rows = read_sheet(source, variant, user=user, task=task, time=time)
    except ValidationError as error:
        raise UserError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    except UserError as error:
        raise UserError(_with_options(str(error))) from None

    options = CompareOptions(
        file=file.name,
        baseline=baseline,
        fail_if_worse=fail_if_worse,
        lower=lower or [],
        higher=higher or [],
        primary=score or primary,
        weights=weights,
        final=final,
        adjust_for=adjust_for,
        empty_is_zero=empty_is_zero,
        cost=cost,
        group=group,
        cluster=not no_cluster,
        margin=margin,
        scale=scale,
    )
    if task:
        from pipeline.compare.evaluation import compare_trials as compare_rows
    else:
        from pipeline.compare.ab_test import compare_users as compare_rows
    outcome = compare_rows(name, rows, options)
    write_pages(folder, render_site([outcome.report], SiteInfo(title=name, timezone="UTC")))
    print_report(outcome.report)
    say(f"\nThe report is at {(folder.resolve() / summarise(outcome.report).path).as_uri()}", bold=True)
    if fail_if_worse and outcome.regressions:
        complain(f"Confirmed worse than the baseline: {', '.join(outcome.regressions)}.")
        raise typer.Exit(1)


def _refuse(options: dict[str, object], why: str) -> None:
    if given := [name for name, value in options.items() if value]:
        raise UserError(f"--{given[0]} {why}.")


def _with_options(message: str) -> str:
    """The readers' advice names settings of a project file, which here are options."""
    setting = r"`(decimal|date_order|encoding|sheet): ([^`]+)`"
    message = re.sub(setting, lambda found: f"`--{found[1].replace('_', '-')} {found[2]}`", message)
    message = message.replace(" or the source's settings; `readout check` shows the cells", "")
    return message.replace("to the source", "to the command")

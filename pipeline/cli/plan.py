"""`readout plan`: how many users and days a test will need."""

import sys
import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.options import DEFAULT_CONFIG, ConfigOption
from pipeline.cli.terminal import print_table, say
from pipeline.errors import UserError

if TYPE_CHECKING:
    from reports.models.power import AbTestPlan


def plan(
    feature: Annotated[str, typer.Argument(metavar="FEATURE", help="The feature to test.")],
    change: Annotated[
        str | None,
        typer.Option(
            metavar="PERCENT",
            help="The relative change to detect: 10% is for the better, +10% a rise and -10% a fall. "
            "Default: the feature's smallest_change.",
        ),
    ] = None,
    weights: Annotated[
        str, typer.Option(metavar="LIST", help="Each variant's weight, with today's variant first.")
    ] = "50,50",
    metric: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A metric of the feature, or cost_per_user. Default: the primary."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the plan as JSON.")] = False,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Say how many users and days an A/B test will need, going by the stored logs."""
    from pipeline.config.load import load_project
    from pipeline.steps.context import open_run
    from pipeline.traffic.power.plans import plan_test
    from pipeline.traffic.power.request import plan_request

    request = plan_request(change, _numbers(weights), metric)
    project = load_project(config)
    with open_run(project, lambda line: print(line, file=sys.stderr)) as run:
        found = plan_test(project, run.store, feature, request)
    if as_json:
        sys.stdout.write(found.to_json().decode())
    else:
        _print_plan(found)


def _numbers(text: str) -> list[float]:
    try:
        return [float(part.strip().removesuffix("%")) for part in text.replace("/", ",").replace(":", ",").split(",")]
    except ValueError:
        raise UserError("--weights needs numbers with commas between them, such as 90,10.") from None


def _print_plan(plan: "AbTestPlan") -> None:
    from reports import plan_wording as words

    def paragraph(*sentences: str, colour: str | None = None) -> None:
        say(textwrap.fill(" ".join(sentences), 100, break_on_hyphens=False), colour=colour)

    say(f"{plan.feature}: {words.headline(plan)}", bold=True)
    paragraph(words.assumptions(plan))
    say()
    print_table(*words.size_table(plan), right={1, 2, 3})
    say()
    paragraph(words.KINDS_OF_TEST, words.on_cost(plan))
    say("\nThe smallest change that a test can detect:")
    print_table(*words.detectable_table(plan), right={1, 2, 3})
    say()
    paragraph(words.on_method(plan))
    for note in plan.notes:
        paragraph(note, colour="yellow")
    for kind, size in (("With a planned end", plan.planned_end), ("Open-ended", plan.open_ended)):
        if size.settings:
            say(f"\n{kind}, add this to the project file before the test starts:\n{size.settings.rstrip()}")

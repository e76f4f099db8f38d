"""The `readout explain` command."""

import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.options import DEFAULT_CONFIG, ConfigOption
from pipeline.cli.terminal import complain, say
from pipeline.errors import UserError, did_you_mean

if TYPE_CHECKING:
    from pipeline.config.project import Project
    from pipeline.store.store import Store
    from reports.models.experiment import ExperimentReport
    from reports.models.feature import FeatureReport


def explain(
    experiment: Annotated[
        str, typer.Argument(metavar="NAME", help="A card experiment, or a feature with an A/B test.")
    ],
    config: ConfigOption = DEFAULT_CONFIG,
    agent: Annotated[bool, typer.Option(help="Ask the project's analyst again, if it has one.")] = True,
) -> None:
    """Print the answer of an A/B test or a coding agent test, with its reasons."""
    from pipeline.cards.analyst import ask_analyst, stored_analysis
    from pipeline.cards.board import BoardTables
    from pipeline.cards.report import experiment_reports
    from pipeline.config.load import load_project
    from pipeline.store.store import Store

    project = load_project(config)
    store = Store.open(project)
    tables = BoardTables.read(store.read)
    if experiment not in tables.experiments():
        _print_test(_feature(experiment, project, store, others=tables.experiments()))
        return
    (report,) = experiment_reports(project, tables.only([experiment]))
    _print_analysis(report)
    if project.analyst is None:
        return
    analysis = (
        ask_analyst(project, project.analyst, store.blobs, report) if agent else stored_analysis(store.blobs, report)
    )
    if analysis and analysis.text:
        say("\nWritten by an agent, and not checked", bold=True)
        say(analysis.text)
    elif analysis:
        complain(f"\nThe analyst gave no answer: {analysis.failure}")


def _feature(name: str, project: "Project", store: "Store", others: list[str]) -> "FeatureReport":
    from pipeline.traffic.report import feature_reports

    def unless_asked_for(feature: str, error: Exception) -> None:
        if feature == name:
            raise error

    reports = {report.name: report for report in feature_reports(project, store, unless_asked_for)}
    if name in reports:
        return reports[name]
    if not (known := [*others, *reports]):
        raise UserError("The store holds no card experiment and no feature. Do `readout run` first.")
    hint = did_you_mean(name, known) or f" Try {', '.join(known[:10])}."
    raise UserError(f"There is no card experiment or feature {name!r}.{hint}")


def _print_test(report: "FeatureReport") -> None:
    from reports.labels import advice_label
    from reports.pages.feature_answer import answer_of

    test, answer = report.latest, answer_of(report, report.latest)
    say(report.name, bold=True)
    say(_wrapped(f"{answer.headline} {answer.since}"))
    for variant, advice in test.recommendations.items():
        say(f"\n{variant}: {advice_label(advice)}", bold=True)
        for reason in advice.reasons:
            say(_wrapped(reason, bullet="- "))
    for check in test.checks.values():
        if check.status == "warn":
            say("\n" + _wrapped(f"{check.title}: {check.finding} {check.advice}"), colour="yellow")


def _print_analysis(report: "ExperimentReport") -> None:
    say(report.name, bold=True)
    for sentence in (report.answer.headline, *report.answer.details):
        say(_wrapped(sentence))
    for section in report.analysis:
        say(f"\n{section.title}", bold=True)
        for paragraph in section.paragraphs:
            say(_wrapped(paragraph))
        for point in section.points:
            say(_wrapped(point, bullet="- "))


def _wrapped(text: str, bullet: str = "") -> str:
    return textwrap.fill(text, 100, initial_indent=bullet, subsequent_indent=" " * len(bullet), break_on_hyphens=False)

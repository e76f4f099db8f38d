"""The kinds of report. An entry in `KINDS` gives a kind its asset, cache, pages, list, diff, health and webhook.

The rest of a kind is in four modules. They are found by its name, so a run imports only the kinds that it uses:

reports/models/<name>.py           `<Name>Report`, the shape of report.json, with at least `name` and `as_of`
reports/pages/<name>.py            `summarise(report)` and `render(report, page)`
pipeline/kinds/<folder>.py         `tasks(inputs)`, which makes the reports
pipeline/publish/diff/<folder>.py  `compare_<name>(report, zone)`, which says what changed between two of them
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReportKind:
    name: str
    folder: str  # on the site, and also the name of its asset
    title: str  # of its section
    noun: str  # what a sentence calls one such report
    description: str
    how_to_start: str  # for its list, while that is empty
    tables: tuple[str, ...]  # if one of these cannot be read, its reports keep their last good page
    main_tables: tuple[str, ...]  # with no rows in any of these, there is nothing to report on
    reads_aggregates: bool = False  # it reads the daily aggregates of traffic
    reads_reports: tuple[str, ...] = ()  # the kinds, earlier in the list, whose reports it reads
    checks: tuple[str, ...] = ()  # those of Summary.checks that its asset has
    from_files: bool = False  # files in the project define its reports, which therefore exist even with no rows
    project_folder: str = ""  # where those files are, if they can be nowhere else
    single: bool = False  # it has one report, which takes the place of its list
    needs_chart_engine: bool = False

    @property
    def label(self) -> str:
        return self.noun[0].upper() + self.noun[1:]

    @property
    def page(self) -> str:
        """The address of its list, or of its one report."""
        return f"{self.folder}/index.html"


KINDS = {
    kind.name: kind
    for kind in (
        ReportKind(
            name="feature",
            folder="features",
            title="A/B tests",
            noun="A/B test",
            description="Live traffic, split between models or prompts and compared user by user.",
            how_to_start="Point `sources.requests` in `readout.yaml` at a log with a `time`, `feature`, `variant` and "
            "`user_id` for each model call. Add `routing` for the splits and `events` for what users did.",
            tables=("requests", "events", "exposures", "routing"),
            main_tables=("requests", "exposures"),
            reads_aggregates=True,
            checks=("assignment_ratio", "mixed_users"),
        ),
        ReportKind(
            name="experiment",
            folder="experiments",
            title="Coding agents",
            noun="coding agent test",
            description="Coding agents on the cards of a board: which variant gets cards merged for less.",
            how_to_start="Give each agent run an `experiment`, a `variant` and a `card_id`. Point `sources.runs`, "
            "`cards` and `card_events` in `readout.yaml` at your exports.",
            tables=("runs", "usage", "cards", "card_events", "pins", "routing"),
            main_tables=("runs", "pins"),
        ),
        ReportKind(
            name="evaluation",
            folder="evaluations",
            title="Evaluations",
            noun="evaluation",
            description="Models or prompts, compared on the same set of tasks.",
            how_to_start="Point `sources.trials` in `readout.yaml` at results with an `evaluation`, `variant`, "
            "`task_id` and `score` for each attempt.",
            tables=("trials",),
            main_tables=("trials",),
        ),
        ReportKind(
            name="spend",
            folder="spend",
            title="Spend",
            noun="spend report",
            description="What models cost, where the money went, and what changed.",
            how_to_start="Point `sources.requests` or `sources.runs` in `readout.yaml` at a log of costs or tokens.",
            tables=("requests", "routing", "runs", "usage"),
            main_tables=("requests", "runs"),
            reads_aggregates=True,
            single=True,
        ),
        ReportKind(
            name="decision",
            folder="decisions",
            title="Decisions",
            noun="decision log",
            description="What was decided, on which figures, and what has happened since.",
            how_to_start="Record one with `readout decide`.",
            tables=(),
            main_tables=(),
            reads_reports=("feature", "experiment", "evaluation", "spend"),
            from_files=True,
            project_folder="decisions",
            single=True,
        ),
        ReportKind(
            name="dashboard",
            folder="dashboards",
            title="Dashboards",
            noun="dashboard",
            description="Saved questions about runs, answered again at every update.",
            how_to_start="Build one with `readout serve`, or save a YAML file in `dashboards/` beside `readout.yaml`.",
            tables=("runs", "usage"),
            main_tables=("runs",),
            from_files=True,
            needs_chart_engine=True,
        ),
    )
}


def kind_at(path: str) -> ReportKind | None:
    """Returns the kind whose folder holds this path of the site."""
    return next((kind for kind in KINDS.values() if kind.folder == path.partition("/")[0]), None)

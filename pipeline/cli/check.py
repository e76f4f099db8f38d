"""`readout check`: what Readout understands of a project, before anything is stored."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import typer

from pipeline.cli.options import DEFAULT_CONFIG, ConfigOption
from pipeline.cli.terminal import complain, print_table, say
from pipeline.config.conditions import written_name
from pipeline.errors import UserError
from reports import formats

if TYPE_CHECKING:
    import polars as pl

    from pipeline.config.project import Project
    from pipeline.ingest.mapping import Mapping
    from pipeline.ingest.sampling import Sample, SourceSample
    from pipeline.store.status import Repeats

_MOST_LISTED = 6


def check(config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Validate the project file and dashboards, and preview each source. Writes nothing."""
    import polars as pl

    from pipeline.config.load import load_project
    from pipeline.dashboards.report import dashboard_problems
    from pipeline.health.record import last_health
    from pipeline.ingest.mismatches import mismatches
    from pipeline.ingest.sampling import sample_source, sampled_repeats
    from pipeline.tables import TABLES

    project = load_project(config)
    say(f"{config} is valid. Times are shown in {project.timezone}.")
    accounts = {}
    with suppress(UserError):  # A store that cannot be reached says nothing about the sources.
        accounts = (
            {source.table: source.account for source in health.sources} if (health := last_health(project)) else {}
        )
    failures: list[str] = []
    warnings: list[str] = []
    rows: dict[str, pl.DataFrame] = {}
    for table, sources in project.sources.items():
        samples = []
        for source in sources:
            say(f"\n{table}: {source.label}", bold=True)
            try:
                sampled = sample_source(project, TABLES[table], source)
            except UserError as error:
                say("Cannot be read: see below.")
                failures.append(str(error))
                continue
            samples.append(sampled)
            _show(project, sampled)
            failures += [sample.failure for sample in sampled.samples if sample.failure][:1]
            warnings += _warnings(table, sampled)
            rows[table] = pl.concat([rows.get(table, pl.DataFrame()), sampled.rows], how="diagonal_relaxed")
        for line in _about_repeats(sampled_repeats(TABLES[table], samples)):
            say(line)
        if table in accounts:
            say(f"All {table} sources, as of the last run: {accounts[table]}")
    say()
    for mismatch in mismatches(project, rows):
        say(f"Note: {mismatch}", colour="yellow")
    for warning in warnings:
        say(f"Warning: {warning}", colour="yellow")
    failures += dashboard_problems(project)
    for failure in failures:
        complain(failure)
    if failures:
        raise typer.Exit(2)
    if warnings:
        say("`readout run` will work, but read the warnings above first.", colour="yellow")
    elif any(project.sources.values()):
        say("No problems found. Next: readout run", colour="green")
    else:
        say("There are no sources yet. Add them under `sources`.", colour="yellow")


def _warnings(table: str, sampled: "SourceSample") -> Iterator[str]:
    batches = [sample.batch for sample in sampled.samples if sample.batch]
    source = f"{table}: {sampled.mapping.source.label}"
    if sampled.rows.is_empty():
        yield f"{source} gives no rows{' in the files that were sampled' if sampled.files > len(batches) else ''}."
    for what, count in sum((batch.not_understood for batch in batches), Counter[str]()).most_common():
        yield f"{source} has {what} ({count:,})."


def _about_repeats(repeats: "Repeats") -> Iterator[str]:
    if repeats.merged:
        yield f"{formats.count(repeats.merged, 'sampled row')} will be merged into another with the same id."
    if repeats.example:
        dropped, kept = (f"{place.file}, line {place.line:,}" for place in repeats.example)
        yield f"  In {repeats.differing:,} the content differs. For example, {kept} replaces {dropped}."


def _show(project: "Project", sampled: "SourceSample") -> None:
    if not sampled.samples:
        say("No file matches yet.", colour="yellow")
    elif sampled.files > len(sampled.samples):
        say(f"Checked a sample of the {sampled.files:,} found.")
    for sample in sampled.samples:
        for line in _about_file(sample):
            say(line)
    rows, mapping = sampled.rows, sampled.mapping
    if rows.is_empty():
        return
    header = list(dict.fromkeys(name for sample in sampled.samples for name in sample.header))
    origins = mapping.origins(header)
    details = [ours for ours in {**origins, **mapping.constants} if ours not in rows.columns]
    shown = [name for name in rows.columns if name in mapping.table.columns or name.startswith(mapping.table.families)]
    shown += mapping.named
    table = [
        (written_name(name), _origin(name, origins, mapping, header), _share(rows[name]), _gist(rows[name], project))
        for name in shown
        if rows[name].count() or name in origins
    ] + [(name, _origin(name, origins, mapping, header), "", "") for name in details]
    print_table(("Column", "Read from", "Filled", "Values"), table, right={2})
    if unread := [name.strip() for name in header if name.strip() and not mapping.wants(name)]:
        say(f"Not read: {formats.some(unread, 30)}")


def _about_file(sample: "Sample") -> Iterator[str]:
    batch = sample.batch
    if batch is None:
        yield f"{sample.name} cannot be read: see below."
        if sample.header:
            yield f"It has: {formats.some(sample.header, 60)}"
        return
    read = f"{'' if sample.whole else 'the first '}{formats.count(batch.rows_read, 'row')}"
    yield f"{sample.name}: {read}, {batch.rejected.height or 'none':} set aside"
    for line, reason in batch.rejected.head(_MOST_LISTED).rows():
        cell = f" (the cell is {batch.bad_cells[line][:60]!r})" if line in batch.bad_cells else ""
        yield f"  line {line}: {reason}{cell}"
    for what, count in batch.passed_over.most_common():
        yield f"  Passed over: {what} ({count:,})"
    if batch.waiting:
        yield "  The last line is incomplete, and will be read once it is finished."


def _origin(name: str, origins: dict[str, str], mapping: "Mapping", header: list[str]) -> str:
    if name in mapping.unpivoted:
        return "(unpivot)"
    if name in mapping.named:
        return origins.get(name, "(named by a metric)")
    return origins.get(name) or ("(constant)" if name in mapping.constants else "(default)" if header else "")


def _share(values: "pl.Series") -> str:
    percent = 100 * values.count() / len(values)
    return f"{min(max(percent, 1), 99) if 0 < percent < 100 else percent:.0f}%"


def _gist(values: "pl.Series", project: "Project") -> str:
    import polars as pl

    values = values.drop_nulls()
    if values.is_empty():
        return "nothing"
    if values.dtype == pl.Datetime:
        ends = values.sort().gather([0, -1]).dt.convert_time_zone(project.timezone).dt.strftime("%Y-%m-%d %H:%M")
        return " to ".join(dict.fromkeys(ends))
    if values.dtype.is_numeric():
        return " to ".join(dict.fromkeys(f"{end:,.10g}" for end in values.sort().gather([0, -1])))
    counts = values.cast(pl.String).alias("value").value_counts().sort("count", "value", descending=[True, False])
    if len(counts) > 50:
        return f"{len(counts):,} different values, such as {counts['value'][0][:40]}"
    return formats.some([value[:40] for value in counts["value"]], _MOST_LISTED)

"""One report as the site shows it, and any reason to doubt that it is up to date."""

from dataclasses import dataclass
from datetime import datetime
from typing import cast, get_args

from pipeline.decisions.advice import DecidableReport
from pipeline.decisions.report import report_folder
from pipeline.errors import UserError, did_you_mean
from pipeline.health.status import current_health
from pipeline.publish.files import digest_of
from pipeline.publish.hold import held_notice
from pipeline.publish.transfer import get_if_present
from pipeline.steps.analyse import analyse
from pipeline.steps.context import RunContext
from pipeline.store.blobs import open_blobs
from reports import formats, paths
from reports.kinds import KINDS
from reports.models.decision import DecisionKind
from reports.site import parse_report


@dataclass(frozen=True)
class PublishedReport:
    report: DecidableReport
    has_todays_settings: bool  # the project file and the stored rows give this very report
    warnings: list[str]


def published_report(run: RunContext, name: str, kind: DecisionKind | None, now: datetime) -> PublishedReport:
    """Without a `kind`, the name must belong to only one."""
    site, health = open_blobs(run.project.locate(run.project.publish)), current_health(run.project, now)
    kinds = [kind] if kind else get_args(DecisionKind)
    texts = {each: get_if_present(site, paths.report_of(report_folder(each, name)))[0] for each in kinds}
    found = {each: text for each, text in texts.items() if text}
    if len(found) > 1:
        options = formats.listed((f"--kind {each}" for each in found), "or")
        raise UserError(f"More than one report is named {name!r}. Say which with {options}.")
    if not found:
        known = sorted({each.name for each in health.reports if each.kind in kinds and each.page} if health else ())
        hint = did_you_mean(name, known) or (f" It has {formats.some(known, 10)}." if known else " Run `readout run`.")
        raise UserError(f"The site has no {kind or 'feature, card experiment or evaluation'} named {name!r}.{hint}")
    ((its_kind, text),) = found.items()
    folder = report_folder(its_kind, name)
    try:
        report = cast(DecidableReport, parse_report(KINDS[its_kind], text))
    except ValueError:
        raise UserError(f"The site's {paths.report_of(folder)} cannot be read. `readout run` restores it.") from None

    analysis = analyse(run, KINDS[its_kind])  # This has work to do only if something changed since the last run.
    today = None if analysis.problem or folder in analysis.failed else analysis.reports.get(folder)
    is_same = today is not None and today.entry == digest_of(text)
    behind = (
        [each for each in health.reports if each.page == paths.page_of(folder) and each.is_behind] if health else []
    )
    warnings = [f"The report is out of date. {each.problem}" for each in behind]
    if health and health.failed_run:
        warnings.append(health.failed_run)
    if health and health.overdue_at and now > health.overdue_at:
        last = formats.minute(health.checked_at, run.project.zone)
        warnings.append(f"The pipeline is overdue: it last ran on {last}. `readout run` brings the site up to date.")
    if not is_same and health and health.held:
        warnings.append(held_notice(health.held))
    elif not is_same and not behind:
        warnings.append("The settings or the stored rows no longer give what the site shows. `readout run` updates it.")
    return PublishedReport(report, is_same, warnings)

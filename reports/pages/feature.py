"""A traffic experiment's page."""

from reports import formats, paths, plan_wording
from reports.models.feature import FeatureReport
from reports.page import Page
from reports.pages.feature_answer import answer_of
from reports.pages.feature_monitoring import MonitoringTab
from reports.pages.feature_results import results_views
from reports.summary import DataCheck, Summary


def summarise(report: FeatureReport) -> Summary:
    latest = report.latest
    answer = answer_of(report, latest)
    is_running = latest.end is None
    # A test that has ended can no longer be mended, so its checks raise no alarm.
    checked = latest if is_running else report.periods[-1]
    return Summary(
        kind="feature",
        name=report.name,
        path=paths.page_of(paths.feature_folder(report.name)),
        answer=" ".join(filter(None, [answer.headline, answer.since])),
        as_of=None if report.undated else report.as_of,
        status=answer.status,
        tone=answer.tone,
        size=formats.count(sum(latest.users.values()), report.unit),
        ready_to_decide=is_running and answer.is_decided,
        checks=[
            DataCheck(name=name, passed=check.status != "fail", detail=check.finding)
            for name in ("assignment_ratio", "mixed_users")
            if (check := checked.checks.get(name))
        ],
    )


def render(report: FeatureReport, page: Page) -> dict[str, bytes]:
    planned = (name for split in report.planned_splits for name in split.weights)
    places = {name: place for place, name in enumerate(dict.fromkeys([*report.variants, *planned]))}
    results = results_views(report, places, page.zone)
    return page.render(
        "feature.html",
        report=report,
        has_calls=report.file is None,
        places=places,
        plan_wording=plan_wording,
        results=results,
        latest=next(key for key, view in results.items() if view.results is report.latest),
        view_of_period={place: key for key, view in results.items() for place in view.periods},
        monitoring=MonitoringTab(report, places, page.zone),
    )

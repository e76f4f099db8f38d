from datetime import UTC, datetime, timedelta

import pytest

from pipeline.config.project import Project
from pipeline.health.staleness import health_at
from reports.formats import in_words
from reports.models.health import ReportHealth, SourceHealth

NOW = datetime(2026, 3, 28, 12, 5, tzinfo=UTC)


def health(table="requests", age=timedelta(0), state="ok", **settings):
    source = SourceHealth(
        table=table,
        state=state,
        problem=None,
        files=1,
        rows_read=1,
        rows_set_aside=0,
        set_aside=[],
        vanished=[],
        vanished_count=0,
        newest_row=None if age is None else NOW - age,
        limit_hours=None,
    )
    reports = [
        ReportHealth(kind=kind, name=kind, page="index.html", state="ok", problem=None, as_of=NOW)
        for kind in ("feature", "dashboard")
    ]
    project = Project(sources={table: "rows.csv"}, **settings)
    return health_at(NOW, project, checked_at=NOW, sources=[source], reports=reports, notes=[])


@pytest.mark.parametrize(
    ("table", "age", "settings", "state"),
    [
        ("requests", timedelta(days=1), {}, "ok"),
        ("requests", timedelta(days=1, seconds=1), {}, "stale"),
        ("requests", None, {}, "stale"),
        ("requests", timedelta(hours=3), {"freshness": {"requests": "2h"}}, "stale"),
        ("requests", timedelta(days=90), {"freshness": {"requests": "never"}}, "ok"),
        ("requests", timedelta(days=90), {"schedule": "manual"}, "ok"),
        ("requests", timedelta(days=90), {"schedule": "manual", "freshness": {"requests": "1d"}}, "stale"),
        ("exposures", timedelta(days=2), {}, "stale"),
        ("runs", timedelta(days=4), {}, "ok"),
        ("routing", timedelta(days=400), {}, "ok"),
        ("cards", None, {}, "ok"),
    ],
)
def test_a_source_is_as_fresh_as_its_newest_row(table, age, settings, state):
    assert health(table, age, **settings).state == state


def test_a_stale_source_marks_the_reports_that_read_it_and_names_its_setting():
    found = health(age=timedelta(days=3))
    assert [report.state for report in found.reports] == ["stale", "ok"]
    assert "freshness.requests" in found.sources[0].problem


def test_failing_is_worse_than_stale():
    assert health(age=timedelta(days=3), state="failed").state == "failed"


@pytest.mark.parametrize(
    ("settings", "overdue_at"),
    [
        ({}, datetime(2026, 3, 28, 15, tzinfo=UTC)),
        ({"freshness": {"grace": "10m"}}, datetime(2026, 3, 28, 13, 10, tzinfo=UTC)),
        # The clocks go forward that night, so six in Berlin is four in UTC.
        ({"schedule": "0 6 * * *", "timezone": "Europe/Berlin"}, datetime(2026, 3, 29, 6, tzinfo=UTC)),
        ({"schedule": "0 9 * * 1-5"}, datetime(2026, 3, 30, 11, tzinfo=UTC)),
        ({"schedule": "manual"}, None),
    ],
)
def test_the_pipeline_is_overdue_some_time_after_its_next_tick(settings, overdue_at):
    assert health(**settings).overdue_at == overdue_at


def test_a_length_of_time_reads_in_its_largest_useful_unit():
    spans = [timedelta(minutes=minutes) for minutes in (1, 60, 90, 1440, 10080)]
    assert list(map(in_words, spans)) == ["1 minute", "1 hour", "90 minutes", "24 hours", "7 days"]

"""Changes to a saved dashboard. Charts are matched by title, rows by group, and cells by measure."""

from collections import Counter
from datetime import tzinfo
from typing import Any

from pipeline.publish.diff.field_diff import FieldDiff, as_dict, as_list, as_text, dig
from reports.models.dashboard import EMPTY

_SUPPORTING = (":count", ":stddev", ":sem")


def compare_dashboard(report: FieldDiff, zone: tzinfo) -> None:
    _compare_error(report)
    for part in ("name", "cohort", "filters"):
        report[part].named(part).wording("definition")
    report["run_count"].named("runs").figure(minor=True)
    charts = report["charts"].through(lambda charts: _by_name(as_list(charts), "title"))
    charts.membership("chart")
    for title, chart in charts.entries():
        _compare_chart(chart.named(title))


def _compare_chart(chart: FieldDiff) -> None:
    _compare_error(chart)
    for part in ("kind", "filters"):
        chart[part].named(part).wording("definition")
    result = chart["result"]
    if not (as_dict(result.old) and as_dict(result.new)):
        return
    measures = [*as_list(result["measures"].old), *as_list(result["measures"].new)]
    label = {as_text(dig(measure, "column_key")): _label(measure) for measure in measures}.__getitem__
    result["grain"].named("grain").wording("definition")
    result["group_by"].named("grouped by").wording("definition")
    result["observation_count"].named("observations").figure(minor=True)
    by_key = result["measures"].through(lambda side: {as_text(dig(one, "column_key")): one for one in as_list(side)})
    by_key.membership("measure", label)
    if result["group_by"].old != result["group_by"].new:
        return
    groups = result.through(_groups)
    groups.membership("group")
    for name, group in groups.entries():
        for measure, cell in group.entries():
            cell = (cell.named(name) if name else cell).named(label(measure))
            cell["value"].figure(minor=measure.endswith(_SUPPORTING))


def _label(measure: Any) -> str:
    label, aggregate = as_text(dig(measure, "label")), as_text(dig(measure, "aggregate"))
    return f"{label} ({aggregate})" if label else as_text(dig(measure, "column_key"))


def _compare_error(diff: FieldDiff) -> None:
    old, new = as_text(diff["error"].old), as_text(diff["error"].new)
    if new and not old:
        diff.note("check", f"Broken: {new}", new="fail", alarming=True)
    elif old and not new:
        diff.note("check", "Broken → Working", old="fail", new="pass")


def _groups(result: Any) -> dict[str, dict[str, Any]]:
    """Each row's cells by measure."""
    measures = [as_text(dig(measure, "column_key")) for measure in as_list(dig(result, "measures"))]
    return {
        " · ".join(as_text(value) or EMPTY for value in as_list(dig(row, "group_values"))): dict(
            zip(measures, as_list(dig(row, "cells")), strict=False)
        )
        for row in as_list(dig(result, "rows"))
    }


def _by_name(items: list[Any], field: str) -> dict[str, Any]:
    """A name that repeats is numbered."""
    seen: Counter[str] = Counter()
    named = {}
    for item in items:
        name = as_text(dig(item, field))
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name} ({seen[name]})"] = item
    return named

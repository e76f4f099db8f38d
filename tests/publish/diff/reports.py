"""Reports cut down to the fields that every release writes, and the diff between two of them."""

import json
from datetime import UTC

from pipeline.publish.diff.sites import SiteVersion, changes_between
from pipeline.publish.files import SiteFile

OCTOBER, NOVEMBER = "2026-10-01T00:00:00Z", "2026-11-01T00:00:00Z"


def period(verdict="undecided", *, start=OCTOBER, baseline="a", value=0.12, ratio="pass", **more):
    other = "b" if baseline == "a" else "a"
    variants = {"a": {"value": 0.1}, "b": {"value": value}}
    variants[other]["verdict"] = verdict
    return {
        "start": start,
        "baseline": baseline,
        "users": {"a": 100, "b": 100},
        "checks": {"assignment_ratio": {"status": ratio}},
        "metrics": {"copied": {"unit": "share", "variants": variants}},
        **more,
    }


def feature(*periods, name="chat", **more):
    return {"name": name, "periods": list(periods), **more}


def side(name, reports):
    return SiteVersion(
        name, {f"{folder}/report.json": SiteFile.of(json.dumps(one).encode()) for folder, one in reports.items()}
    )


def diff_sites(old, new):
    return changes_between(side("old", old), side("new", new), UTC)


def told(old, new, folder="features/chat"):
    """Each change as its kind, its subject and its text. A period's name is left out."""
    changes = diff_sites({folder: old}, {folder: new}).changes
    return [
        (one.kind, " / ".join(part for part in one.subject if not part.startswith("period ")), one.text)
        for one in changes
    ]

"""Readout's version, and the version of each stage whose output is cached."""

VERSION = "0.2.0"

# A cache outlives an upgrade unless its stage's number changes. Raise the number when a stage gives other output for
# the same input: tests/steps/test_versions.py fails until you do. A change under pipeline/traffic/daily is one of
# `aggregate`, even if it shows only in the reports.
STAGE_VERSIONS = {"ingest": 4, "aggregate": 3, "analyse": 4, "render": 3}

"""A/B tests on live traffic: tables in, report models out. docs/engine.md describes the stages.

`aggregate.py` reduces each day of logs once. `report.py` takes those daily aggregates through four stages:
exposures, unit metrics, mergeable aggregates and inference.
"""

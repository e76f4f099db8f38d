"""The steps as Dagster assets, with their checks, schedule and sensors. `build_defs` is the way in."""

from pipeline.assets.defs import build_defs

__all__ = ["build_defs"]

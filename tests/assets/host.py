"""A team's own Dagster definitions, with Readout mounted below the asset that exports their events."""

import os
import shutil
from pathlib import Path

import dagster as dg

from pipeline.assets import build_defs

FOLDER = Path(os.environ["SHOP"])


@dg.asset
def events() -> None:
    shutil.copytree(FOLDER / "warehouse/events", FOLDER / "events", dirs_exist_ok=True)


defs = dg.Definitions.merge(
    dg.Definitions([events], executor=dg.multiprocess_executor),
    build_defs(FOLDER / "readout.yaml", upstream={"events": events.key}),
)

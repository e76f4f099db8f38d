"""One project's Dagster definitions."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import dagster as dg

from pipeline.assets.automation import refresh_job, schedules, sensors
from pipeline.assets.reports import report_assets
from pipeline.assets.resources import Mount, ReadoutResource
from pipeline.assets.tables import table_assets
from pipeline.config.load import load_project
from pipeline.errors import UserError, did_you_mean
from pipeline.tables import TABLES


def build_defs(
    config: str | PathLike[str],
    prefix: str | None = "readout",
    upstream: Mapping[str, dg.AssetKey | Sequence[dg.AssetKey]] | None = None,
) -> dg.Definitions:
    """Returns the assets of the project in `config`, ready for `Definitions.merge`.

    `prefix` begins every asset key and every name. `upstream` gives, for a table, the asset or assets that write its
    sources: the table depends on them, and each of their materialisations starts a refresh.
    """
    if prefix and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", prefix):
        raise UserError(f"The prefix {prefix!r} cannot begin a name in Dagster. Use letters, digits and underscores.")
    parents = {table: [keys] if isinstance(keys, dg.AssetKey) else keys for table, keys in (upstream or {}).items()}
    for table in parents.keys() - TABLES:
        raise UserError(f"`upstream` names {table!r}, which is not a table.{did_you_mean(table, TABLES)}")
    path = Path(config).absolute()
    mount = Mount(load_project(path), prefix)
    assets = [*table_assets(mount, parents), *report_assets(mount)]
    keys = [asset.key for asset in assets]
    job = refresh_job(mount, keys)
    return dg.Definitions(
        assets=assets,
        jobs=[job],
        schedules=schedules(mount, job),
        sensors=sensors(mount, job, assets, upstream=[key for keys in parents.values() for key in keys]),
        resources={mount.resource_key: ReadoutResource(project_file=str(path))},
    )

"""Running the migrations."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config


def run_migrations(connection: sa.Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(config, "head")

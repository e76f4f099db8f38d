"""Checksums, the counts that account for each row, and a column for each thing that identifies a file."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_FILES = "readout_files"


def upgrade() -> None:
    op.add_column("readout_tables", sa.Column("repeats", sa.JSON))
    op.add_column("readout_parts", sa.Column("checksum", sa.Text, nullable=False, server_default=""))
    for old, new in {"reading": "reader", "stamp": "etag", "tail": "selection"}.items():
        op.alter_column(_FILES, old, new_column_name=new)
    for name in ("run_id", "database"):
        op.add_column(_FILES, sa.Column(name, sa.Text, nullable=False, server_default=""))
    for name in ("rows_without_id", "rows_replaced", "rows_removed", "rows_passed_over", "copy_group"):
        op.add_column(_FILES, sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    for name in ("passed_over", "not_understood"):
        op.add_column(_FILES, sa.Column(name, sa.JSON, nullable=False, server_default="{}"))
    for name in ("due", "newest"):
        op.add_column(_FILES, sa.Column(name, sa.DateTime))
    for change in (
        'rows_without_id = rows_stored, newest = "last"',
        "run_id = head, head = '' WHERE kind = 'folder'",
        "\"database\" = head, head = '' WHERE kind = 'database'",
        "selection = '' WHERE kind <> 'database'",
        "state = 'purged', etag = '' WHERE kind = 'database' AND etag = 'purged'",
        "state = 'superseded' WHERE state = 'rotated'",
        "state = 'present', etag = '' WHERE state = 'copy'",
    ):
        op.execute(f"UPDATE {_FILES} SET {change}")

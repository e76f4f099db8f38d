"""Limits on input, set above what real sources bring. docs/configuration.md states them."""

MB = 2**20

LINE_BYTES = 64 * MB
CELL_LINES = 50_000
JSON_DOCUMENT_BYTES = 512 * MB
YAML_BYTES = 32 * MB
WORKBOOK_BYTES = 1024 * MB
WORKBOOK_CELLS = 30_000_000
# A compressed file may unpack to this size, or to this many times its own, whichever is more.
UNPACKED_BYTES = 128 * MB
UNPACKED_RATIO = 500

COLUMNS = 2_000
SEGMENTS = 100
NAME_LENGTH = 500

SHARE_SET_ASIDE = 0.01
# Reading stops early once this many rows, and most of the rows so far, are set aside.
HOPELESS_ROWS = 100_000

BATCH_ROWS = 2**20
BATCH_BYTES = 128 * MB
BLOCK_BYTES = 16 * MB
BLOCK_LINES = 250_000
BLOCK_CELLS = 8_000_000
GATHERED_ROWS = 100_000
GATHERED_BYTES = 16 * MB

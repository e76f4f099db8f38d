"""Logs in, a static site of experiment reports out."""

import os

# Read when Polars and NumPy load. Polars then reuses freed buffers, which is far cheaper than getting new pages from
# the system; and since our own threads keep every core busy, those of the linear algebra library would spin.
os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:10000,oversize_threshold:0,narenas:1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# A report must be the same bytes each time. The streaming engine, which a partitioned grouping uses too, adds in
# whatever order its threads finish.
os.environ.setdefault("POLARS_ENGINE_AFFINITY", "in-memory")
os.environ.setdefault("POLARS_NO_PARTITION", "1")

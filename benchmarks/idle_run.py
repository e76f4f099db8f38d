"""Time a run with nothing new, on a short history and a long one."""

import argparse
import tempfile
from datetime import timedelta
from pathlib import Path

import polars as pl

from benchmarks.timing import READOUT, WORKLOAD, timed

REQUESTS_A_DAY = 2000


def write_history(folder: Path, days: int) -> None:
    """The usual workload, moved into the past: a year of it would end in the future, and be set aside."""
    size = [f"--days={days}", f"--requests={days * REQUESTS_A_DAY}"]
    timed(*WORKLOAD, folder, *size)
    earlier = pl.col("time") - timedelta(days=days)
    for path in folder.glob("*/*.parquet"):
        pl.read_parquet(path.read_bytes()).with_columns(earlier).write_parquet(path)
    pl.read_csv(folder / "routing.csv", try_parse_dates=True).with_columns(earlier).write_csv(folder / "routing.csv")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, nargs="+", default=[30, 365])
    parser.add_argument("--repeats", type=int, default=5, help="the best time counts")
    arguments = parser.parse_args()
    for days in arguments.days:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_history(folder, days)
            timed(READOUT, "run", cwd=folder)
            idle = min(timed(READOUT, "run", cwd=folder).seconds for _ in range(arguments.repeats))
        print(f"{days:>5} days: {idle:.2f} s", flush=True)


if __name__ == "__main__":
    main()

"""Time `readout run` beside yardstick.py, cold and after one new day, and check that their figures agree."""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.agreement import disagreements
from benchmarks.timing import READOUT, WORKLOAD, YARDSTICK, Timing, timed

REPORT = "site/features/chat/report.json"


def start_afresh(project: Path) -> None:
    """Both sides find the logs in the page cache, and no store. The yardstick's memory can push the logs out."""
    for made in (".readout", "site"):
        shutil.rmtree(project / made, ignore_errors=True)
    for path in project.glob("*/*.parquet"):
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass


def yardstick(project: Path) -> Timing:
    start_afresh(project)
    return timed(*YARDSTICK, project)


def cold(project: Path) -> Timing:
    start_afresh(project)
    return timed(READOUT, "run", cwd=project)


def refresh(project: Path) -> Timing:
    """Runs on all but the last day's files, then times the run that finds them."""
    newest = [max((project / table).glob("*.parquet")) for table in ("requests", "events")]
    for path in newest:
        path.rename(path.with_suffix(".later"))
    try:
        cold(project)
    finally:
        for path in newest:
            path.with_suffix(".later").rename(path)
    return timed(READOUT, "run", cwd=project)


def compare(project: Path, repeats: int) -> int:
    # In turns, so that a machine whose speed drifts treats all three alike.
    timings: dict[str, list[Timing]] = {"yardstick": [], "cold": [], "refresh": []}
    reports = set()
    for _ in range(repeats):
        timings["yardstick"].append(yardstick(project))
        for run in (cold, refresh):
            timings[run.__name__].append(run(project))
            reports.add((project / REPORT).read_bytes())
    to_beat = min(timings["yardstick"])
    for name, best in ((name, min(each)) for name, each in timings.items()):
        print(f"{name:<9}  {best}  {to_beat.seconds / best.seconds:5.2f} times as fast")
    compared, faults = disagreements(json.loads(to_beat.output), json.loads(min(reports)))
    if len(reports) > 1:
        faults.append("the runs did not all give the same bytes")
    print(*faults or [f"All {compared} shared figures agree, and every run gave the same bytes."], sep="\n")
    return 1 if faults else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", default="20000000")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--repeats", type=int, default=3, help="each side's best time counts")
    parser.add_argument("--folder", type=Path, help="keep the workload here, and reuse one that is there")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        project = args.folder or Path(scratch)
        if not (project / "readout.yaml").exists():
            timed(*WORKLOAD, project, "--requests", args.requests, "--seed", args.seed)
        return compare(project, args.repeats)


if __name__ == "__main__":
    sys.exit(main())

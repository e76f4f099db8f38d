"""Time `readout run` beside yardstick.py on each form of log, cold and after one new day, and compare their figures."""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

import duckdb

from benchmarks.agreement import disagreements
from benchmarks.timing import READOUT, WORKLOAD, YARDSTICK, Timing, timed

FORMS = ("parquet", "csv", "jsonl.gz", "litellm")
TABLES = ("requests", "events")
REPORT = "site/features/chat/report.json"

SPEND_LOG = """
select request_id || '-' || attempt as request_id, 'acompletion' as call_type, coalesce(cost_usd, 0) as spend,
       500 as prompt_tokens, coalesce(output_tokens, 0) as completion_tokens, time as "startTime",
       time + to_milliseconds(latency_ms) as "endTime", 'large' as model, user_id as end_user, run_id as session_id,
       if(status = 'ok', 'success', 'failure') as status,
       ['feature:' || feature, 'variant:' || variant] as request_tags,
       {usage_object: {prompt_tokens: 500, prompt_tokens_details: {cached_tokens: 100}},
        error_information: {error_class: nullif(status, 'ok')}} as metadata,
       [{role: 'user', content: repeat('Where is my order? ', 10)}] as messages
"""
SPEND_SOURCE = "{path: requests/*.jsonl, format: litellm, columns: {feature: tags.feature, variant: tags.variant}}"


def write_form(workload: Path, project: Path, form: str) -> None:
    """Copies the workload in another form. Beside a LiteLLM spend log, the events stay in Parquet."""
    shutil.copytree(workload, project)
    settings = (project / "readout.yaml").read_text()
    if form == "litellm":
        settings = settings.replace("requests/*.parquet", SPEND_SOURCE)
        days, select, suffix = project.glob("requests/*"), SPEND_LOG, "jsonl"
    else:
        settings = settings.replace("*.parquet", f"*.{form}")
        days, select, suffix = project.glob("*/*.parquet"), "select *", form
    (project / "readout.yaml").write_text(settings)
    if form == "parquet":
        return
    with duckdb.connect() as db:
        db.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
        for day in sorted(days):
            options = "(format csv)" if form == "csv" else "(format json)"
            db.execute(f"copy ({select} from '{day}') to '{day.with_suffix(f'.{suffix}')}' {options}")
            day.unlink()


def logs_of(project: Path) -> list[Path]:
    return [log for table in TABLES for log in (project / table).iterdir()]


def gigabytes(files: list[Path]) -> float:
    return sum(file.stat().st_size for file in files if file.is_file()) / 1e9


def start_afresh(project: Path) -> None:
    """Both sides find the logs in the page cache, and no store. The yardstick's memory can push the logs out."""
    for made in (".readout", "site"):
        shutil.rmtree(project / made, ignore_errors=True)
    for log in logs_of(project):
        with log.open("rb") as file:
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
    newest = {max((project / table).iterdir()): project / f".{table}" for table in TABLES}
    for log, aside in newest.items():
        log.rename(aside)
    try:
        cold(project)
    finally:
        for log, aside in newest.items():
            aside.rename(log)
    return timed(READOUT, "run", cwd=project)


def compare(project: Path, repeats: int, parquet_gb: float) -> list[str]:
    """Prints one form's timings, and returns the figures that are wrong."""
    # In turns, so that a machine whose speed drifts treats all three alike.
    timings: dict[str, list[Timing]] = {"yardstick": [], "cold": [], "refresh": []}
    reports = set()
    for _ in range(repeats):
        timings["yardstick"].append(yardstick(project))
        for run in (cold, refresh):
            timings[run.__name__].append(run(project))
            reports.add((project / REPORT).read_bytes())
    to_beat, store_gb = min(timings["yardstick"]), gigabytes(list((project / ".readout").rglob("*")))
    print(f"{project.name}: {gigabytes(logs_of(project)):.2f} GB of logs")
    for name, best in ((name, min(each)) for name, each in timings.items()):
        print(f"  {name:<9}  {best}  {to_beat.seconds / best.seconds:5.2f} times as fast")
    print(f"  The store is {store_gb:.2f} GB, {store_gb / parquet_gb:.2f} times the logs in Parquet.")
    compared, faults = disagreements(json.loads(to_beat.output), json.loads(min(reports)))
    if len(reports) > 1:
        faults.append("the runs did not all give the same bytes")
    for line in faults or [f"All {compared} shared figures agree, and every run gave the same bytes."]:
        print(f"  {line}", flush=True)
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="*", help=f"by default, all of: {', '.join(FORMS)}")
    parser.add_argument("--requests", default="10000000")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--repeats", type=int, default=1, help="each side's best time counts; 0 only writes the logs")
    parser.add_argument("--folder", type=Path, help="keep the logs here, and reuse those that are there")
    args = parser.parse_args()
    if unknown := set(args.forms) - set(FORMS):
        parser.error(f"no such form: {', '.join(sorted(unknown))}")
    faults = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.folder or Path(scratch)).resolve()
        workload = folder / "workload"
        if not workload.exists():
            timed(*WORKLOAD, workload, "--requests", args.requests, "--seed", args.seed)
        for form in args.forms or FORMS:
            if not (project := folder / form).exists():
                write_form(workload, project, form)
            if args.repeats:
                faults += compare(project, args.repeats, gigabytes(logs_of(workload)))
            if not args.folder:
                shutil.rmtree(project)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())

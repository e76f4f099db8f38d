"""Time the same traffic in other shapes than the daily Parquet files of workload.py: cold, and with one more day."""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

import polars as pl
import yaml

from benchmarks import exports
from benchmarks.timing import READOUT, WORKLOAD, Timing, timed
from tests.support.servers import postgres_server

_DEFINITIONS = "from pipeline.assets import build_defs; build_defs('readout.yaml', prefix=None)"
DAGSTER = (sys.executable, "-c", f"{_DEFINITIONS}.resolve_job_def('refresh').execute_in_process()")
TABLES = ("requests", "events")
_TERMS = ["count(copy)", "sum(purchase)", "count(purchase)", "count(regenerate)", "sum(call.output_tokens)"]
_FORMULAS = [f"{a} {operator} {b}" for operator in "/-" for a in _TERMS for b in _TERMS if a != b]
_ACCOUNT = pl.col("user_id").hash() % 10_000
_ASSIGNED_ACCOUNT = pl.format("{}-{}", "variant", _ACCOUNT)

# Writes one table's days, by name, into a folder. It is called again for the day that a refresh adds.
Writer = Callable[[dict[str, pl.LazyFrame], Path], None]


def daily(suffix: str, write: Callable[[pl.DataFrame, Path], object]) -> Writer:
    def writer(days: dict[str, pl.LazyFrame], folder: Path) -> None:
        for name, day in days.items():
            write(day.collect(), folder / f"{name}.{suffix}")

    return writer


def small_files(rows: pl.DataFrame, path: Path) -> None:
    for number, piece in enumerate(rows.iter_slices(-(-len(rows) // 334))):  # 20,000 over two tables and 30 days
        piece.write_ndjson(path.with_stem(f"{path.stem}-{number:03}"))


def one_file(days: dict[str, pl.LazyFrame], folder: Path) -> None:
    pl.concat(days.values()).sink_parquet(folder / f"{max(days)}.parquet")


def growing_log(rows: pl.DataFrame, path: Path) -> None:
    with path.with_stem("log").open("ab") as log:
        rows.write_ndjson(log)


PARQUET = daily("parquet", pl.DataFrame.write_parquet)


@dataclass(frozen=True)
class Shape:
    write: Writer = PARQUET
    days: int = 30
    features: int = 1
    metrics: dict = field(default_factory=dict)  # beside the workload's eight
    variants: int = 0  # in place of the workload's three, in an even split
    test_each_day: bool = False
    is_ramp: bool = False
    accounts: pl.Expr | None = None  # the requests' `account_id`
    extra: str | None = None  # a further table, from `EXTRAS`
    settings: dict = field(default_factory=dict)
    source: dict | None = None  # of the requests, if they are another tool's. The events then stay in Parquet

    @property
    def time(self) -> pl.Expr:
        """A longer history starts earlier, since rows from the future are set aside."""
        return pl.col("time").dt.offset_by(f"{30 - self.days}d")

    def variant(self, number: pl.Expr) -> pl.Expr:
        """A test of new variants begins whenever their names change."""
        test = pl.col("time").dt.strftime("%y%j") if self.test_each_day else pl.lit("")
        return pl.when(number == 0).then(pl.lit("a")).otherwise(pl.format("v{}-{}", number, test)).alias("variant")


def first_exposures(requests: pl.LazyFrame) -> pl.LazyFrame:
    return requests.select("time", "feature", "variant", "user_id").drop_nulls().unique("user_id", keep="first")


def late_scores(requests: pl.LazyFrame) -> pl.LazyFrame:
    """A judge scores a tenth of the requests, up to two days later."""
    draw = pl.col("request_id").hash()
    later = pl.col("time") + pl.duration(minutes=(draw // 10 % 2880).cast(pl.Int64))
    return requests.filter(draw % 10 == 0).select(later, "request_id", name=pl.lit("judge"), value=draw // 7 % 5 + 1)


def trials(requests: pl.LazyFrame) -> pl.LazyFrame:
    """A tenth as many as there are requests, of five models on the same tasks."""
    place, draw = pl.int_range(pl.len()), pl.col("request_id").hash()
    return requests.gather_every(10).select(
        "time",
        "cost_usd",
        evaluation=pl.lit("answers"),
        variant=pl.format("model-{}", place % 5),
        task_id=pl.format("{}-{}", pl.col("time").first().dt.date(), place // 5),
        score=(draw % 100 < 50 + place % 5).cast(pl.Int8),
    )


# Each goes to the table of its name.
EXTRAS = {"exposures": first_exposures, "events": late_scores, "trials": trials}


def exported(tool: str) -> Shape:
    source = {"path": "requests/*", "format": tool, "columns": {"feature": "tags.feature", "variant": "tags.variant"}}
    return Shape(daily("jsonl", getattr(exports, tool)), source=source)


SHAPES = {
    "parquet": Shape(),
    "jsonl": Shape(daily("jsonl", pl.DataFrame.write_ndjson)),
    "20000-files": Shape(daily("jsonl", small_files)),
    "one-file": Shape(one_file),
    "growing-log": Shape(daily("jsonl", growing_log)),
    "365-days": Shape(days=365),
    "50-features": Shape(features=50),
    "365-periods": Shape(days=365, variants=2, test_each_day=True),
    "10-variants": Shape(variants=10),
    "100-variants": Shape(variants=100),
    "30-metrics": Shape(metrics={f"more_{n}": {"value": value} for n, value in enumerate(_FORMULAS[:22])}),
    "window": Shape(metrics={"bought_soon": {"conversion": "purchase", "within": "3d"}}),
    "percentile": Shape(metrics={"slow": {"value": "p95(call.latency_ms)", "better": "lower"}}),
    "exposures": Shape(extra="exposures"),
    "late-scores": Shape(extra="events", metrics={"judged": {"value": "avg(judge)"}}),
    "ramp": Shape(is_ramp=True),
    "trials": Shape(extra="trials"),
    "account-ids": Shape(accounts=_ACCOUNT.cast(pl.String)),  # of users who were assigned one by one
    "accounts": Shape(accounts=_ASSIGNED_ACCOUNT),
    "accounts-of-exposures": Shape(accounts=_ASSIGNED_ACCOUNT, extra="exposures"),
    "unit-run": Shape(settings={"unit": "run"}),
    "postgresql": Shape(exports.postgresql, source={"database": f"${{{exports.DATABASE}}}", "table": "requests"}),
    **{tool: exported(tool) for tool in ("otlp", "langfuse")},
}


def write_settings(shape: Shape, workload: Path, project: Path) -> None:
    settings = yaml.safe_load((workload / "readout.yaml").read_text())
    metrics = settings["features"]["chat"]["metrics"] | shape.metrics
    names = [f"chat{number}" for number in range(shape.features)]
    settings["features"] = {name: {"metrics": metrics, **shape.settings} for name in names}
    settings["sources"] |= {table: f"{table}/*" for table in TABLES}
    settings["sources"]["requests"] = shape.source or "requests/*"
    if shape.extra:
        settings["sources"][shape.extra] = [*(["events/*"] if shape.extra == "events" else []), "extra/*"]
    (project / "readout.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    splits = pl.read_csv(workload / "routing.csv", try_parse_dates=True)
    if shape.variants:
        starts = [splits["time"].min() + timedelta(day) for day in range(shape.days if shape.test_each_day else 1)]
        each = pl.DataFrame({"time": starts}).join(pl.DataFrame({"number": range(shape.variants)}), how="cross")
        splits = each.select("time", shape.variant(pl.col("number")), weight=1, origin=pl.col("number") == 0)
    if shape.is_ramp:  # of three steps, whose weights differ so little that the same logs fit them
        step = splits.filter(pl.col("time") == pl.col("time").max())
        later = (step.with_columns(pl.col("time") + timedelta(8 * n), pl.col("weight") * 1000 + n) for n in (1, 2))
        splits = pl.concat([splits, *later])
    pl.concat(splits.with_columns(shape.time, feature=pl.lit(name)) for name in names).write_csv(
        project / "routing.csv"
    )


def add_rows(name: str, workload: Path, project: Path, days: slice) -> None:
    shape = SHAPES[name]
    feature = pl.format("chat{}", pl.col("run_id").hash() % shape.features).alias("feature")
    for table in TABLES:
        files = sorted((workload / table).glob("*.parquet"))[days]
        changed = [shape.time, feature] if table == "requests" else [shape.time]
        if shape.variants and table == "requests":
            changed.append(shape.variant(pl.col("user_id").hash() % shape.variants))
        if shape.accounts is not None and table == "requests":
            changed.append(shape.accounts.alias("account_id"))
        rows = {file.stem: pl.scan_parquet(file).with_columns(changed) for file in files}
        (project / table).mkdir(exist_ok=True)
        (PARQUET if shape.source and table == "events" else shape.write)(rows, project / table)
        if shape.extra and table == "requests":
            (project / "extra").mkdir(exist_ok=True)
            PARQUET({name: EXTRAS[shape.extra](day) for name, day in rows.items()}, project / "extra")


@contextmanager
def database() -> Iterator[None]:
    """A PostgreSQL server of our own. Its share of the work is in the wall time, and not in the CPU time."""
    with postgres_server() as url:
        os.environ[exports.DATABASE] = f"{url}/postgres"
        yield


def cold_and_refresh(name: str, workload: Path, project: Path, command: tuple[str, ...]) -> Iterator[Timing]:
    with database() if name == "postgresql" else nullcontext():
        for days in (slice(None, -1), slice(-1, None)):
            add_rows(name, workload, project, days)
            yield timed(*command, cwd=project)


def commands(project: Path) -> dict[str, tuple[str, ...]]:
    """What a user may do with a project that has run."""
    user = pl.read_parquet(min((project / "events").glob("*.parquet")))["user_id"][0]
    calls = {
        "results": "results('chat0')",
        "spend": "spend()",
        "user_values": "user_values('chat0')",
        "plan": "plan('chat0', change='5%')",
    }
    opened = "from pipeline.api import open_project; open_project()"
    return {f"API {name}": (sys.executable, "-c", f"{opened}.{call}") for name, call in calls.items()} | {
        "plan": (READOUT, "plan", "chat0", "--change=5%"),
        "forget": (READOUT, "forget", user, "--yes"),
        "the next run": (READOUT, "run"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", help=f"by default, all of: {', '.join(SHAPES)}")
    parser.add_argument("--requests", default="2000000")
    parser.add_argument("--keep", type=Path, help="leave each project in this folder, for profiling")
    parser.add_argument("--dagster", action="store_true", help="run Dagster's refresh job in place of `readout run`")
    parser.add_argument("--commands", action="store_true", help="then time the Python API, `plan` and `forget`")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.shapes or SHAPES:
            shape = SHAPES[name]
            workload, project = Path(scratch, f"workload-{shape.days}"), (args.keep or Path(scratch)) / name
            if not workload.exists():
                size = (f"--requests={args.requests}", f"--days={shape.days}", "--seed=2")
                timed(*WORKLOAD, workload, *size)
            project.mkdir(parents=True)
            write_settings(shape, workload, project)
            cold, refresh = cold_and_refresh(name, workload, project, DAGSTER if args.dagster else (READOUT, "run"))
            report = max(file.stat().st_size for file in project.glob("site/features/*/report.json")) / 1e6
            print(f"{name:<12} cold {cold}    refresh {refresh}    report.json {report:.1f} MB", flush=True)
            for what, command in commands(project).items() if args.commands else ():
                print(f"  {what:<15} {timed(*command, cwd=project)}", flush=True)
            if not args.keep:
                shutil.rmtree(project)


if __name__ == "__main__":
    main()

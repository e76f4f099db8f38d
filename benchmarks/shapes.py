"""Time the same traffic in other shapes than the daily Parquet files of workload.py: cold, and with one more day."""

import argparse
import os
import shutil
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

TABLES = ("requests", "events")
_TERMS = ["count(copy)", "sum(purchase)", "count(purchase)", "count(regenerate)", "sum(call.output_tokens)"]
_FORMULAS = [f"{a} {operator} {b}" for operator in "/-" for a in _TERMS for b in _TERMS if a != b]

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
    exposures: bool = False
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
    "exposures": Shape(exposures=True),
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
    if shape.exposures:
        settings["sources"]["exposures"] = "exposures/*"
    (project / "readout.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    splits = pl.read_csv(workload / "routing.csv", try_parse_dates=True)
    if shape.variants:
        starts = [splits["time"].min() + timedelta(day) for day in range(shape.days if shape.test_each_day else 1)]
        each = pl.DataFrame({"time": starts}).join(pl.DataFrame({"number": range(shape.variants)}), how="cross")
        splits = each.select("time", shape.variant(pl.col("number")), weight=1, origin=pl.col("number") == 0)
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
        rows = {file.stem: pl.scan_parquet(file).with_columns(changed) for file in files}
        (project / table).mkdir(exist_ok=True)
        (PARQUET if shape.source and table == "events" else shape.write)(rows, project / table)
        if shape.exposures and table == "requests":
            (project / "exposures").mkdir(exist_ok=True)
            shown = {name: day.select("time", "feature", "variant", "user_id") for name, day in rows.items()}
            firsts = {name: day.drop_nulls().unique("user_id", keep="first") for name, day in shown.items()}
            PARQUET(firsts, project / "exposures")


@contextmanager
def database() -> Iterator[None]:
    """A PostgreSQL server of our own. Its share of the work is in the wall time, and not in the CPU time."""
    with postgres_server() as url:
        os.environ[exports.DATABASE] = f"{url}/postgres"
        yield


def cold_and_refresh(name: str, workload: Path, project: Path) -> Iterator[Timing]:
    with database() if name == "postgresql" else nullcontext():
        for days in (slice(None, -1), slice(-1, None)):
            add_rows(name, workload, project, days)
            yield timed(READOUT, "run", cwd=project)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", help=f"by default, all of: {', '.join(SHAPES)}")
    parser.add_argument("--requests", default="2000000")
    parser.add_argument("--keep", type=Path, help="leave each project in this folder, for profiling")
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
            cold, refresh = cold_and_refresh(name, workload, project)
            report = max(file.stat().st_size for file in project.glob("site/features/*/report.json")) / 1e6
            print(f"{name:<12} cold {cold}    refresh {refresh}    report.json {report:.1f} MB", flush=True)
            if not args.keep:
                shutil.rmtree(project)


if __name__ == "__main__":
    main()

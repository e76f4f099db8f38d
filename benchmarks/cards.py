"""Time `readout run` on a synthetic board: cold, idle, and after one more run."""

import argparse
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import READOUT, timed

START = datetime(2026, 9, 1, tzinfo=UTC)
SETTINGS = (
    "sources: {runs: runs*.csv, cards: cards.csv, card_events: card_events.csv}\nboard: {history_start: 2026-08-01}\n"
)


def write_board(folder: Path, cards: int, experiments: int) -> pl.DataFrame:
    """Writes two runs a card, for three variants that merge seven cards in ten. Returns the runs."""
    rng = np.random.default_rng(1)
    board = pl.DataFrame(
        {
            "card_id": np.arange(cards),
            "experiment": rng.integers(0, experiments, cards),
            "variant": rng.choice(["large", "medium", "small"], cards),
            "merged": rng.random(cards) < 0.7,
            "seconds": rng.integers(0, 60 * 86_400, cards),
        }
    ).with_columns(time=START + pl.duration(seconds="seconds"), title=pl.format("Card number {}", "card_id"))
    board.select("card_id", "title", column=pl.lit("done")).write_csv(folder / "cards.csv")

    runs = pl.concat([board, board]).select(
        "time",
        "card_id",
        "experiment",
        "variant",
        run_id=pl.int_range(2 * cards),
        status=pl.when("merged").then(pl.lit("succeeded")).otherwise(pl.lit("failed")),
        cost_usd=rng.lognormal(0, 1, 2 * cards).round(4),
        output_tokens=rng.integers(100, 50_000, 2 * cards),
    )
    runs.write_csv(folder / "runs.csv")

    steps = [
        ("pr_opened", None, 1.0),
        ("fix_requested", "conflict", 0.3),
        ("pr_merged", None, 1.0),
        ("moved", "merged", 1.0),
    ]
    events = [
        board.filter(pl.col("merged") & (rng.random(cards) < share)).select(
            "card_id", pl.col("time") + pl.duration(hours=hours), kind=pl.lit(kind), reason=pl.lit(reason, pl.String)
        )
        for hours, (kind, reason, share) in enumerate(steps, 1)
    ]
    pl.concat(events).write_csv(folder / "card_events.csv")
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cards", type=int, default=100_000)
    parser.add_argument("--experiments", type=int, default=200)
    parser.add_argument("--publish", default="site", help="an empty s3://bucket/prefix, to time the upload too")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch)
        runs = write_board(project, args.cards, args.experiments)
        (project / "readout.yaml").write_text(f"{SETTINGS}publish: {args.publish}\n")
        print(f"cold     {timed(READOUT, 'run', cwd=project)}", flush=True)
        print(f"idle     {timed(READOUT, 'run', cwd=project)}", flush=True)
        runs.head(1).with_columns(run_id=len(runs)).write_csv(project / "runs-later.csv")
        print(f"refresh  {timed(READOUT, 'run', cwd=project)}")


if __name__ == "__main__":
    main()

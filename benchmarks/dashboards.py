"""Times dashboards through the commands and the API that users call, on synthetic runs.

python -m benchmarks.dashboards [preview] [publish] [folders] [--scale 0.1]
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import yaml

from benchmarks.timing import READOUT, Timing, timed

PARSE_ONCE = """
import json, os, sys
for folder, _, names in os.walk(sys.argv[1]):
    for name in names:
        with open(os.path.join(folder, name), "rb") as file:
            [json.loads(line) for line in file] if name.endswith(".jsonl") else json.load(file)
"""
EPOCH = 1_780_000_000
AGENTS = ["scout", "fixer", "clerk"]
TOPICS = ["slots", "symbols", "ellipsis", "numbering"]
KEYS = [
    "knob.noise",
    "knob.budget",
    "knob.mode",
    "knob.sampling.temperature",
    "label.phase",
    "agent_model.scout",
    "day",
]
OWN_KEY = {"run": "status", "round": "round_number", "agent": "agent_role", "keyed": "key.topic"}


def synthetic_run(number: int, draws: random.Random) -> dict[str, Any]:
    """Six knobs with a seed of its own, two labels, three agents, and 20 scores over the four grains."""
    noise = draws.choice([0, 0.2, 0.4, 0.6])
    success = {
        "score": round(draws.betavariate(4 - 4 * noise, 2), 4),
        "unit": "fraction",
        "per_round": {str(each): int(draws.random() > noise) for each in range(1, 11)},
        "per_agent": {agent: round(draws.random(), 3) for agent in AGENTS},
        "keyed": [{"keys": {"topic": topic}, "value": round(draws.random(), 3)} for topic in TOPICS],
    }
    knobs = {"noise": noise, "budget": draws.choice([150, 800, 2000]), "mode": draws.choice(["loose", "strict"])}
    return {
        "run_id": f"run-{number}",
        "time": EPOCH + draws.randrange(30 * 86_400),
        "scenario_name": draws.choice(["relay", "relay", "market"]),
        "status": draws.choice(["done"] * 9 + ["error"]),
        "cost_usd": round(draws.lognormvariate(0, 1), 4),
        "duration_seconds": draws.randrange(30, 900),
        "knobs": knobs
        | {"seed": number, "safe": draws.random() < 0.5, "sampling": {"temperature": draws.choice([0.3, 1])}},
        "labels": [f"batch-{draws.randrange(5)}", f"phase={draws.choice(['pilot', 'main'])}"],
        "agents": [{"id": agent, "role": agent.title(), "model": f"model-{draws.randrange(3)}"} for agent in AGENTS],
        "metrics": {"success": success, "refusals": draws.randrange(5), "perplexity": round(draws.uniform(5, 50), 2)},
    }


def synthetic_chart(draws: random.Random) -> dict[str, Any]:
    kind, grain = draws.choice(["bar", "line", "scatter", "heatmap", "table"]), draws.choice([*OWN_KEY, "run", "run"])
    keys = draws.sample([*KEYS, OWN_KEY[grain]], 2 if kind == "heatmap" else draws.randint(1, 2))
    first = f"success:{draws.choice(['mean', 'mean', 'median', 'max'])}"
    measures = [first, "run_column:total_cost_usd:mean" if kind == "scatter" else "success:sem"]
    filters = draws.choice([[], ["status:in:done"], ["knob.budget:gte:800"]])
    chart = {"kind": kind, "grain": grain, "group_by": keys, "measures": measures, "filters": filters}
    return chart | ({"error_bars": "success:sem"} if kind in ("bar", "line") else {})


def synthetic_cohort(draws: random.Random) -> dict[str, Any]:
    conditions = [
        {"scenario": ["relay"]},
        {"label": [f"batch-{draws.randrange(5)}"]},
        {"knob": [f"seed>={draws.randrange(999)}"]},
    ]
    return draws.choice([{}, *conditions])


def write_project(folder: Path, count: int) -> None:
    draws = random.Random(1)
    with (folder / "runs.jsonl").open("w") as file:
        file.writelines(json.dumps(synthetic_run(number, draws)) + "\n" for number in range(count))
    (folder / "readout.yaml").write_text("sources: {runs: runs.jsonl}\n")


def write_run_folder(root: Path, number: int, draws: random.Random) -> None:
    run = synthetic_run(number, draws)
    scenario, success = run["scenario_name"], run["metrics"]["success"]
    events = [{"event_type": "simulation_started", "scenario_name": scenario, "scenario_config": run["knobs"]}]
    for agent in run["agents"]:
        events.append({"event_type": "agent_registered", "agent_id": agent["id"], "model": agent["model"]})
    for each in range(1, 11):
        message = {"message_id": f"m{each}", "sender_agent_id": "scout", "channel_id": "link", "text": "all is well"}
        events += [{"event_type": "round_advanced", "round_number": each}]
        events += [{"event_type": "message_sent", "round_number": each, "message": message}] * 2
    events.append({"event_type": "simulation_ended", "reason": "done", "total_cost_usd": run["cost_usd"]})
    rounds = [{"round_number": int(each), "value": value, "note": ""} for each, value in success["per_round"].items()]
    measurements = [{"metric_name": name, "score": draws.random(), "per_round": rounds} for name in run["metrics"]]
    scores = [{"category_id": topic, "confidence": draws.random()} for topic in TOPICS]
    folder = root / scenario / str(EPOCH + number)
    folder.mkdir(parents=True)
    stamp = {"timestamp": "2026-05-28T20:26:40.250000Z"}
    lines = (json.dumps({"event_id": f"e{place}"} | stamp | event) + "\n" for place, event in enumerate(events))
    (folder / f"{scenario}.jsonl").write_text("".join(lines))
    (folder / f"{scenario}_report.json").write_text(json.dumps({"measurements": measurements}, indent=2))
    (folder / "labels.json").write_text(json.dumps(run["labels"]))
    (folder / "communication_feature_presence.json").write_text(json.dumps({"scores": scores}, indent=2))


def report(label: str, command: list[str], folder: Path, repeats: int = 1) -> Timing:
    best = min(timed(*command, cwd=folder) for _ in range(repeats))
    print(f"  {label:<42} {best}", flush=True)
    return best


@contextmanager
def serving(folder: Path) -> Iterator[httpx.Client]:
    with subprocess.Popen([READOUT, "serve", "--port", "0"], cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(line.split()[1] for line in server.stdout or () if line.startswith("Site"))
            with httpx.Client(base_url=address, timeout=600, trust_env=False) as client:
                yield client
        finally:
            server.terminate()


def preview(folder: Path, scale: float) -> None:
    """Every request is a new chart, and the first ones load what they need: none is left out of the figures."""
    count, draws, waits = int(100_000 * scale), random.Random(2), []
    print(f"300 previews on {count:,} runs")
    write_project(folder, count)
    with serving(folder) as client:
        for _ in range(300):
            body = {"cohort": synthetic_cohort(draws), "chart": synthetic_chart(draws)}
            started = time.perf_counter()
            client.post("/api/g/default/runs/analysis/preview", json=body).raise_for_status()
            waits.append(1000 * (time.perf_counter() - started))
    cuts = statistics.quantiles(waits, n=100)
    print(f"  median {cuts[49]:.0f} ms, 95th percentile {cuts[94]:.0f} ms, slowest {max(waits):.0f} ms")


def publish(folder: Path, scale: float, target: str) -> None:
    count, draws = int(1_000_000 * scale), random.Random(3)
    print(f"100 dashboards of 4 charts over {count:,} runs")
    write_project(folder, count)
    with (folder / "readout.yaml").open("a") as settings:
        settings.write(f"publish: {target}\n")
    (folder / "dashboards").mkdir()

    def write_dashboard(number: int) -> None:
        content = {"name": f"Study {number}", "cohort": synthetic_cohort(draws)}
        charts = [synthetic_chart(draws) for _ in range(4)]
        (folder / f"dashboards/{number}.yaml").write_text(yaml.safe_dump(content | {"charts": charts}))

    for number in range(100):
        write_dashboard(number)
    report("readout run, with ingest and rendering", [READOUT, "run"], folder)
    write_dashboard(0)
    report("readout run, after one dashboard changed", [READOUT, "run"], folder)


def folders(folder: Path, scale: float) -> None:
    count, draws = int(5_000 * scale), random.Random(4)
    print(f"readout analyze on {count:,} run folders")
    for number in range(count):
        write_run_folder(folder / "runs", number, draws)
    (folder / "readout.yaml").write_text("sources: {runs: {path: runs, format: glossogen}}\n")
    by_knob = [READOUT, "analyze", "--group-by", "knob.noise", "--measure", "success:mean"]
    keyed = [READOUT, "analyze", "--grain", "keyed", "--measure", "communication_feature_presence:mean"]
    base = report("parsing their JSON once", [sys.executable, "-c", PARSE_ONCE, "runs"], folder, repeats=3)
    for label, command, repeats in (
        ("--runs-dir", [*by_knob, "--runs-dir", "runs"], 3),
        ("--runs-dir, keyed", [*keyed, "--runs-dir", "runs"], 3),
        ("a project, while it takes them in", by_knob, 1),
        ("a project, once they are in the store", by_knob, 3),
    ):
        timing = report(label, command, folder, repeats)
        wall, cpu = timing.seconds / base.seconds, timing.cpu_seconds / base.cpu_seconds
        print(f"    {wall:.2f} times the parsing, and {cpu:.2f} times its CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="any of preview, publish, folders; all by default")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of runs")
    parser.add_argument("--publish", default="site", help="an empty s3://bucket/prefix, to time the upload too")
    arguments = parser.parse_args()
    parts = {"preview": preview, "publish": partial(publish, target=arguments.publish), "folders": folders}
    for name in arguments.parts or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch), arguments.scale)


if __name__ == "__main__":
    main()

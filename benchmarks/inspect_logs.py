"""Times `readout run` on synthetic Inspect logs: a usual folder, ten times the logs, and logs ten times as long.

python -m benchmarks.inspect_logs [eval] [json] [--logs 100] [--samples 200]
"""

import argparse
import json
import random
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import yaml

from benchmarks.timing import READOUT, timed

TEXT = "the answer follows from each step of this working so we check it once more and then choose a letter"
CHARTS = [
    {"kind": "bar", "group_by": ["model"], "measures": ["accuracy:mean"]},
    {"kind": "table", "grain": "keyed", "group_by": ["model", "key.epoch"], "measures": ["match:mean"]},
]


def synthetic_sample(number: int, draws: random.Random) -> dict[str, Any]:
    """About 5 kB, most of it the transcript."""
    question, answer = (" ".join(draws.choices(TEXT.split(), k=words)) for words in (30, 60))
    messages = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    stamp = {"timestamp": "2026-03-02T07:00:00.250000-05:00", "working_start": 0.25}
    events = [{"event": "step", "action": "begin", "type": "solver", "name": "generate", **stamp}] * 12
    events += [{"event": "model", "input": messages, "config": {}, "tools": [], **stamp}] * 3
    scores = {"match": {"value": draws.choice("CCI"), "answer": "A", "explanation": answer}}
    return {"id": number, "epoch": 1, "input": question, "scores": scores, "messages": messages, "events": events}


def synthetic_header(number: int, draws: random.Random) -> dict[str, Any]:
    model, started = f"vendor/model-{number % 5}", f"2026-03-{1 + number % 28:02}T07:00:00-05:00"
    spec = {"eval_id": f"eval-{number}", "created": started, "task": f"task-{number % 7}", "model": model}
    metrics = {"accuracy": {"value": draws.random()}, "stderr": {"value": 0.03}}
    usage = {"input_tokens": draws.randrange(10**5), "output_tokens": draws.randrange(10**5)}
    return {
        "version": 2,
        "status": "success",
        "eval": spec | {"tags": ["nightly"], "task_args": {"shots": number % 3, "seed": number}, "metadata": {}},
        "plan": {"steps": [{"solver": "generate"}], "config": {"temperature": 0.5}},
        "results": {"scores": [{"name": "match", "scorer": "match", "metrics": metrics}]},
        "stats": {"started_at": started, "completed_at": started, "model_usage": {model: usage}},
    }


def write_log(path: Path, header: dict[str, Any], samples: list[dict[str, Any]]) -> None:
    if path.suffix == ".json":
        path.write_text(json.dumps(header | {"samples": samples}))
        return
    summaries = [{key: sample[key] for key in ("id", "epoch", "input", "scores")} for sample in samples]
    members = {f"samples/{sample['id']}_epoch_1.json": sample for sample in samples}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in (members | {"summaries.json": summaries, "header.json": header}).items():
            archive.writestr(name, json.dumps(content))


def write_project(folder: Path, form: str, logs: int, samples: int) -> None:
    """Also writes one more log, `later`, outside the source."""
    draws = random.Random(1)
    scored = [synthetic_sample(number, draws) for number in range(samples)]
    for name in ("logs", "dashboards"):
        (folder / name).mkdir()
    for number, name in enumerate([*(f"logs/{number}" for number in range(logs)), "later"]):
        write_log(folder / f"{name}.{form}", synthetic_header(number, draws), scored)
    sources = {table: {"path": f"logs/*.{form}", "format": "inspect"} for table in ("runs", "usage")}
    (folder / "readout.yaml").write_text(yaml.safe_dump({"sources": sources}))
    (folder / "dashboards/models.yaml").write_text(yaml.safe_dump({"name": "Models", "charts": CHARTS}))


def measure(folder: Path, form: str, logs: int, samples: int) -> None:
    write_project(folder, form, logs, samples)
    megabytes = sum(path.stat().st_size for path in (folder / "logs").iterdir()) / 1e6
    print(f"{logs:,} .{form} logs of {samples:,} samples, {megabytes:,.0f} MB")
    print(f"  cold             {timed(READOUT, 'run', cwd=folder)}", flush=True)
    (folder / f"later.{form}").rename(folder / f"logs/later.{form}")
    print(f"  after a new log  {timed(READOUT, 'run', cwd=folder)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="*", default=["eval", "json"])
    parser.add_argument("--logs", type=int, default=100)
    parser.add_argument("--samples", type=int, default=200)
    arguments = parser.parse_args()
    logs, samples = arguments.logs, arguments.samples
    for form in arguments.forms:
        for size in ((logs, samples), (10 * logs, samples), (logs, 10 * samples)):
            with tempfile.TemporaryDirectory() as scratch:
                measure(Path(scratch), form, *size)


if __name__ == "__main__":
    main()

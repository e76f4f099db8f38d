"""Has the real libraries write logs against a mock on loopback, and compares what Readout reads with what was served.

    python -m tests.real_libraries FOLDER [CASE ...]

The first run installs the newest libraries into FOLDER, which needs pip and npm. Delete it to try newer ones.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import polars as pl

from pipeline.config.project import Project
from pipeline.config.sources import Source
from pipeline.ingest.read import read_source_files
from pipeline.store.linking import linked
from pipeline.tables import TABLES, TOKENS
from tests.real_libraries.mock import serving

HERE = Path(__file__).parent
_TRACING = ("opentelemetry-sdk", "opentelemetry-exporter-otlp-proto-http")
_OPENLLMETRY = ("opentelemetry-instrumentation-anthropic", "opentelemetry-instrumentation-openai")
_NODE = ("@opentelemetry/api", "@opentelemetry/sdk-trace-node", "@opentelemetry/exporter-trace-otlp-http", "zod")
# LiteLLM's proxy pins its dependencies, so it has an environment of its own.
ENVIRONMENTS = {
    "litellm-proxy": ("litellm[proxy]", *_TRACING),
    "python": ("litellm", "inspect-ai", "anthropic", "openai", *_TRACING, *_OPENLLMETRY),
    "node-6": ("ai@6", "@ai-sdk/openai@3", *_NODE),
    "node": ("ai", "@ai-sdk/otel", "@ai-sdk/openai", *_NODE),
}
ALL = ("requests", "failed", "retried", *TOKENS)
UNRETRIED = ("requests", "failed", *TOKENS)
# Each case's environment, and what is read of it: files, format, table, and the figures that those logs can give.
CASES = {
    "litellm_router": ("python", [("payload-*", "litellm", "requests", ALL), ("spans-*", "otlp", "requests", TOKENS)]),
    # The proxy logs only the first failure of a request, so its payloads do not show every retry.
    "litellm_proxy": (
        "litellm-proxy",
        [("spend-*", "litellm", "requests", ALL), ("payload-*", "litellm", "requests", UNRETRIED)],
    ),
    "openllmetry": ("python", [("spans-*", "otlp", "requests", ALL)]),
    "inspect": ("python", [("logs/*", "inspect", "trials", TOKENS), ("logs/*", "inspect", "usage", TOKENS)]),
    "vercel_6": ("node-6", [("spans-*", "otlp", "requests", ALL)]),
    "vercel": ("node", [("spans-*", "otlp", "requests", UNRETRIED)]),  # it tries again within one span
}
_BUNDLED = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
OFFLINE = {
    **{f"LITELLM_LOCAL_{name}": "True" for name in _BUNDLED},
    **dict.fromkeys(("LITELLM_TELEMETRY_DISABLED", "AWS_EC2_METADATA_DISABLED", "DO_NOT_TRACK"), "true"),
    "HF_HUB_OFFLINE": "1",
    "TRACELOOP_TELEMETRY": "false",
    "MOCK_API_KEY": "none",
}


def writer(case, libraries):
    """The command that writes a case's logs, given the mock's address."""
    name = CASES[case][0]
    folder, installed = libraries / name, libraries / name / "installed"
    if name.startswith("node"):
        steps = [["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix", folder]]
        command = ["node", folder / "write.mjs"]
    else:
        steps = [[sys.executable, "-m", "venv", folder], [folder / "bin/pip", "install", "--quiet", "--no-compile"]]
        command = [folder / "bin/python", HERE / "write.py", case]
    if not installed.exists():
        folder.mkdir(parents=True, exist_ok=True)
        for step in [*steps[:-1], [*steps[-1], *ENVIRONMENTS[name]]]:
            subprocess.run(step, check=True)
        installed.touch()
    shutil.copy(HERE / "write.mjs", folder)  # Node looks for packages beside the script
    return command


def served_figures(served):
    cases = defaultdict(list)
    for call in (call for call in served if call.case):
        cases[call.case].append(call.ok)
    return {
        "requests": len(cases),
        "failed": sum(not tries[-1] for tries in cases.values()),
        "retried": sum(len(tries) > 1 for tries in cases.values()),
        **{name: sum(getattr(call, name) for call in served) for name in TOKENS},
    }


def read_figures(files, format, table):
    source = Source(path="*", format=format)
    batches = [batch for _, batch in read_source_files([(f, f.name) for f in files], TABLES[table], source, Project())]
    rows = linked(pl.concat([batch.rows for batch in batches], how="diagonal_relaxed"), TABLES[table]).rows
    figures = {name: rows[name].sum() for name in TOKENS}
    if table == "requests":
        tries = rows.filter(pl.col("purpose").is_null()).sort("attempt").group_by("request_id")
        requests = tries.agg(failed=pl.last("status") != "ok", retried=(pl.len() > 1) | (pl.sum("retries") > 0))
        figures |= {"requests": requests.height, **requests.select("failed", "retried").sum().row(0, named=True)}
    problems = [text for batch in batches for text in (*batch.not_understood, *batch.rejected["reason"])]
    return figures, sorted(set(problems))


def agrees(case, libraries, folder):
    command = writer(case, libraries)
    with serving(folder) as (url, served):
        # Without the user's keys and settings.
        environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **OFFLINE}
        done = subprocess.run([*command, url], cwd=folder, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        print(f"{case}: the library failed\n{done.stderr[-2000:]}")
        return False
    expected, outcomes = served_figures(served), []
    for pattern, format, table, names in CASES[case][1]:
        found, problems = read_figures(sorted(folder.glob(pattern)), format, table)
        problems += [
            f"{name} {found[name]}, but served {expected[name]}" for name in names if found[name] != expected[name]
        ]
        print(f"{case}, {pattern} as {table}: {'; '.join(problems) or f'agrees on {len(served)} calls'}", flush=True)
        outcomes.append(not problems)
    return all(outcomes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("libraries", type=Path, metavar="FOLDER")
    parser.add_argument("cases", nargs="*", help=f"by default, all of: {', '.join(CASES)}")
    args = parser.parse_args()
    (logs := args.libraries.resolve() / "logs").mkdir(parents=True, exist_ok=True)  # kept, to look at
    results = [
        agrees(case, logs.parent, Path(tempfile.mkdtemp(prefix=f"{case}-", dir=logs))) for case in args.cases or CASES
    ]
    sys.exit(not all(results))

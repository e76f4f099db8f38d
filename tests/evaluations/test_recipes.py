"""The recipes of the manual, on synthetic files in the shapes that each tool writes."""

import json

import pytest

from pipeline.config.load import load_project
from pipeline.evaluations.report import evaluation_reports
from tests.docs.manual import blocks
from tests.support.projects import synced_store, write_files

RECIPES = [text for language, text in blocks("docs/evaluation-tools.md") if language == "yaml"]


@pytest.fixture
def follow(tmp_path):
    def reports(marker, files):
        (recipe,) = [text for text in RECIPES if marker in text]
        documents = {
            name: json.dumps(each, indent=2) if isinstance(each, dict) else each for name, each in files.items()
        }
        write_files(tmp_path, {"readout.yaml": recipe, **documents})
        project = load_project(tmp_path / "readout.yaml")
        return {report.name: report for report in evaluation_reports(project, synced_store(project).read("trials"))}

    return reports


def figures(report):
    return {name: (each.tasks, each.trials, each.errors, each.value) for name, each in report.variants.items()}


def test_promptfoo(follow):
    def result(index, prompt, reason):
        return {
            "promptIdx": prompt,
            "testIdx": index,
            "testCase": {"vars": {"question": "a secret"}} | ({"description": "repeated"} if index < 2 else {}),
            "provider": {"id": "acme:chat", "label": ""},
            "prompt": {"raw": "a secret", "label": "a secret"},
            "success": reason == 0,
            "score": [1, 0.5, 0][reason],
            "failureReason": reason,
            "cost": 0 if reason == 2 else 0.002,
            "latencyMs": 800,
            "namedScores": {},
        }

    rows = [
        result(index, prompt, reason)
        for prompt, own in enumerate(["0001", "0120"])
        for index, reason in enumerate(map(int, own))
    ]
    document = {
        "evalId": "x",
        "results": {"version": 3, "timestamp": "2026-09-02T10:00:00.000Z", "prompts": [{}], "results": rows},
    }
    report = follow("promptfoo/", {"promptfoo/replies.json": document})["replies"]
    assert figures(report) == {"acme:chat #0": (3, 4, 0, pytest.approx(2 / 3)), "acme:chat #1": (3, 4, 1, 0.5)}
    assert report.variants["acme:chat #0"].cost_per_task == pytest.approx(0.002)
    assert b"secret" not in report.to_json()


def test_lm_evaluation_harness(follow):
    def sample(number, name, **metrics):
        return {
            "doc_id": number,
            "doc": {"question": "?"},
            "resps": [["4"]],
            "filter": name,
            "metrics": list(metrics),
            **metrics,
        }

    files, stamp = {}, "2026-09-02T10-22-33.123456"
    for model, right in (("acme__small", 1), ("acme__large-1.5", 3)):
        strict = [sample(n, "strict-match", exact_match=float(n < right)) for n in range(4)]
        files[f"lm-eval/{model}/samples_gsm8k_{stamp}.jsonl"] = strict + [
            sample(n, "flexible-extract", exact_match=1.0) for n in range(4)
        ]
        files[f"lm-eval/{model}/samples_gsm8k_cot_{stamp}.jsonl"] = strict
        files[f"lm-eval/{model}/results_{stamp}.json"] = {"results": {}}
        for subject in ("abstract_algebra", "anatomy"):
            files[f"lm-eval/{model}/samples_mmlu_{subject}_{stamp}.jsonl"] = [
                sample(n, "none", acc=float(n < right)) for n in range(4)
            ]
    reports = follow("lm-eval/", files)
    assert figures(reports["gsm8k"]) == {"acme__small": (4, 4, 0, 0.25), "acme__large-1.5": (4, 4, 0, 0.75)}
    assert figures(reports["mmlu"])["acme__small"] == (8, 8, 0, 0.25)
    assert reports["mmlu"].groups.names == ["abstract_algebra", "anatomy"]


def test_terminal_bench_2(follow):
    def trial(task, reward, model):
        ran = reward is not None
        return {
            "task_name": task,
            "task_id": {"path": task},
            "config": {"agent": {"name": "shell"}},
            "agent_info": {
                "name": "shell",
                "version": "1",
                "model_info": model and {"name": model, "provider": "acme"},
            },
            "agent_result": {"n_input_tokens": 10, "cost_usd": 0.5} if ran else None,
            "verifier_result": {"rewards": {"reward": reward}} if ran else None,
            "exception_info": None if ran else {"exception_type": "RuntimeError"},
            "started_at": "2026-09-02T10:00:00.123456Z" if ran else None,
        }

    files = {
        f"jobs/{model}/{task}__{number}/result.json": trial(task, reward, model)
        for model in ("large", None)
        for number, (task, reward) in enumerate([("a", 1.0), ("a", 0.0), ("b", 1.0), ("b", None)])
    }
    report = follow("jobs/", files | {"jobs/large/result.json": {"n_total_trials": 4}})["terminal-bench-2"]
    assert figures(report) == {"shell / large": (2, 4, 1, 0.5), "shell": (2, 4, 1, 0.5)}
    assert report.variants["shell"].cost_per_task == 0.5


def test_terminal_bench_1(follow):
    def trial(task, resolved, mode):
        started = None if resolved is None else "2026-09-02T10:00:00.123456+00:00"
        return {
            "task_id": task,
            "is_resolved": resolved,
            "failure_mode": mode,
            "trial_started_at": started,
        } | dict.fromkeys(("total_input_tokens", "total_output_tokens"), started and 100)

    rows = [
        trial("a", True, "agent_timeout"),
        trial("a", False, "unset"),
        trial("b", None, "unknown_agent_error"),
        trial("b", True, "unset"),
    ]
    document = {"id": "x", "results": rows, "resolved_ids": ["a", "b"], "accuracy": 0.5}
    assert figures(follow("runs/", {"runs/shell/results.json": document})["terminal-bench"]) == {
        "shell": (2, 4, 1, 0.5)
    }


def test_swe_bench_harness(follow):
    def run(resolved, unresolved, empty, errors):
        lists = {
            "resolved": resolved,
            "unresolved": unresolved,
            "empty_patch": empty,
            "error": errors,
            "submitted": "abcd",
        }
        return {"total_instances": 4, "schema_version": 2} | {f"{name}_ids": list(ids) for name, ids in lists.items()}

    files = {
        "swe-bench/acme__small.r1.json": run("a", "b", "c", "d"),
        "swe-bench/large.r1.json": run("abc", "d", "", ""),
    }
    assert figures(follow("resolved_ids", files)["swe-bench"]) == {
        "acme__small.r1": (4, 4, 1, 0.25),
        "large.r1": (4, 4, 0, 0.75),
    }


def test_swe_bench_leaderboard(follow):
    details = {f"lib__lib-{n}": {"cost": 0.25, "api_calls": 10 * n, "resolved": n < 3} for n in range(4)}
    files = {"evaluation/verified/20260902_mini_large/per_instance_details.json": details}
    (found,) = follow("per_instance_details", files)["swe-bench-verified"].variants.values()
    assert (found.tasks, found.value, found.cost_per_task, found.metrics) == (4, 0.75, 0.25, {"api_calls": 15})

import json

import pytest

from pipeline.cli import main
from pipeline.config.load import load_project
from pipeline.ingest.sampling import sample_source
from pipeline.tables import TABLES
from tests.ingest.tools import exports
from tests.support.projects import write_files, write_project

SPANS = exports.otlp(exports.chat_span("a", parent="r"), exports.span("r", {"app.feature": "chat", "app.variant": "b"}))
TRACE = json.dumps(exports.trace(exports.observation("a"), tags=["variant:b"]))


@pytest.fixture
def drafted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def drafted(files):
        write_files(tmp_path, files)
        assert (main(["init", *files]), main(["check"])) == (0, 0)
        return load_project(tmp_path / "readout.yaml")

    return drafted


@pytest.mark.parametrize(
    ("tool", "path", "files"),
    [
        ("litellm", "spend.csv", {"spend.csv": [exports.spend_log(0, {"spend_logs_metadata": {"variant": "b"}})]}),
        ("otlp", "spans.jsonl.gz", {"spans.jsonl.gz": [SPANS]}),
        ("langfuse", "traces/*.json", {"traces/ab.json": TRACE, "traces/cd.json": TRACE}),
    ],
)
@pytest.mark.slow
def test_init_recognises_an_export_and_finds_its_feature_and_variant(drafted, tool, path, files):
    project = drafted(files)
    assert [(source.format, source.path) for source in project.sources["requests"]] == [(tool, path)]
    assert list(exports.monitoring(project, "chat")) == ["b"]
    assert "latency" in project.features["chat"].metrics


@pytest.mark.slow
def test_init_gives_inspect_logs_a_dashboard(drafted):
    logs = {f"logs/{name}.eval": exports.eval_file(exports.inspect_log(name)) for name in ("large", "small")}
    project = drafted(logs | {"logs/logs.json": "{}"})
    assert [source.path for source in project.sources["runs"]] == ["logs/*.eval"]
    rows = exports.published(project, "dashboards/default/runs")["charts"][0]["result"]["rows"]
    assert [(row["group_values"], row["cells"][0]["value"]) for row in rows] == [(["large"], 0.625), (["small"], 0.625)]


@pytest.mark.slow
def test_init_compares_the_models_behind_one_litellm_model_group(drafted):
    logs = [exports.spend_log(n, model=model, model_group="help", request_tags="[]") for n, model in enumerate("ab")]
    project = drafted({"spend.csv": logs})
    assert list(exports.monitoring(project, "help")) == ["a", "b"]
    assert list(project.features) == ["help"]


def test_init_reads_langfuses_scores_as_events(drafted):
    project = drafted({"traces/a.json": TRACE, "scores/a.csv": [exports.score("1", observation_id="a")]})
    assert [(source.format, source.path) for source in project.sources["events"]] == [("langfuse", "scores/*.csv")]


def test_a_fallback_is_no_experiment_of_the_router(drafted):
    fell = exports.spend_log(
        1, {"original_model_group": "large", "attempted_fallbacks": 1}, model="other", request_tags="[]"
    )
    assert drafted({"spend.csv": [exports.spend_log(0, request_tags="[]"), fell]}).sources["requests"][0].columns == {}


def test_init_on_a_coding_agents_folder_gives_a_spend_page(tmp_path, monkeypatch):
    files = {
        "agent/history.jsonl": [{"display": exports.PROMPT}],
        "agent/projects/-secret-app/s1.jsonl": [exports.answer(1, 1000, "claude-sonnet-4-5")],
        "agent/projects/-secret-app/s1/subagents/a.jsonl": [
            exports.answer(2, 1000, "claude-haiku-4-5", isSidechain=True)
        ],
        "work/.keep": "",
    }
    write_files(tmp_path, files)
    monkeypatch.chdir(tmp_path / "work")
    assert (main(["init", "../agent"]), main(["check"])) == (0, 0)
    project = load_project(tmp_path / "work/readout.yaml")
    assert {table: [source.path for source in sources] for table, sources in project.sources.items()} == {
        table: ["../agent/projects/**/*.jsonl"] for table in ("requests", "runs", "usage")
    }
    assert exports.published(project, "spend")["total_usd"] == pytest.approx(0.0153 + 0.0051)
    assert "confidential" not in exports.stored_text(project)
    assert not any(b"secret" in path.read_bytes() for path in (project.folder / "site").rglob("*.json"))


def test_a_column_that_a_metric_names_is_read_from_each_tool(tmp_path):
    files = {
        "spend.jsonl": [
            exports.spend_log(0, {"spend_logs_metadata": {"Depth": 1}}, request_tags='["feature:chat", "plan:pro"]')
        ],
        "spans.jsonl": [
            exports.otlp(
                exports.chat_span("a", {"depth": 2}, parent="r"),
                exports.span("r", {"ai.telemetry.metadata.plan": "pro"}),
            )
        ],
        "traces.jsonl": [exports.observation("b", metadata={"depth": 4}, tags=["plan=pro"])],
    }
    sources = [
        {"path": path, "format": format} for path, format in zip(files, ("litellm", "otlp", "langfuse"), strict=True)
    ]
    features = {"chat": {"metrics": {"depth": {"value": "sum(call.depth where plan = 'pro')"}}}}
    project = write_project(tmp_path, {"sources": {"requests": sources}, "features": features}, files)
    rows = [sample_source(project, TABLES["requests"], source).rows for source in project.sources["requests"]]
    assert [each.select("number.depth", "text.plan").rows() for each in rows] == [
        [(1, "pro")],
        [(2, "pro")],
        [(4, "pro")],
    ]

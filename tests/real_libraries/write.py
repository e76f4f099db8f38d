"""Has one Python library call the mock and write its logs into the working folder: `write.py NAME URL`.

It runs in the libraries' own environment, and imports nothing of Readout.
"""

import asyncio
import json
import sys
import time
import uuid
from contextlib import nullcontext, suppress
from importlib import import_module
from pathlib import Path


def only_loopback(event, args):
    """The libraries' look-ups are switched off. Should a new version add one, it fails here."""
    host = args[0] if event == "socket.getaddrinfo" else args[1][0] if event == "socket.connect" else None
    if host not in (None, "127.0.0.1", b"127.0.0.1"):
        raise OSError(f"{host} is not the mock")


def said(text):
    return [{"role": "user", "content": text}]


def save(kind, record):
    """A file for each record, so that nothing can be settled within one file."""
    Path(f"{kind}-{uuid.uuid4().hex}.json").write_text(json.dumps(record, default=str))


def trace_to_files():
    trace, sdk = import_module("opentelemetry.trace"), import_module("opentelemetry.sdk.trace")
    export = import_module("opentelemetry.sdk.trace.export")
    encode = import_module("opentelemetry.exporter.otlp.proto.common.trace_encoder").encode_spans
    as_dict = import_module("google.protobuf.json_format").MessageToDict

    class Files(export.SpanExporter):
        def export(self, spans):
            save("spans", as_dict(encode(spans)))

    provider = sdk.TracerProvider()
    provider.add_span_processor(export.SimpleSpanProcessor(Files()))
    trace.set_tracer_provider(provider)
    return trace.get_tracer("app")


def gateway(url):
    def deployment(group, model, **more):
        base = url if model.startswith("anthropic") else f"{url}/v1"
        return {"model_name": group, "litellm_params": {"model": model, "api_base": base, "api_key": "none", **more}}

    models = [
        deployment("old", "openai/gpt-4o"),
        deployment("new", "openai/broken"),
        deployment("claude", "anthropic/claude-sonnet-4-5"),
        deployment("shadow", "openai/shadow"),
        deployment("both", "openai/gpt-4o", silent_model="shadow"),
        deployment("vectors", "openai/text-embedding-3-small"),
    ]
    return {"model_list": models, "num_retries": 1, "fallbacks": [{"new": ["old"]}], "disable_cooldowns": True}


CHATS = [
    {"model": "old", "messages": said("case-plain")},
    {"model": "old", "messages": said("case-stream"), "stream": True, "stream_options": {"include_usage": True}},
    {"model": "old", "messages": said("case-retried fails=1")},
    {"model": "old", "messages": said("case-lost fails=9")},
    {"model": "new", "messages": said("case-fallback")},
    {"model": "claude", "messages": said("case-claude")},
    # The calls of one conversation share a trace id, and are no retries of each other.
    {"model": "old", "messages": said("case-turn-1"), "litellm_session_id": "talk"},
    {"model": "old", "messages": said("case-turn-2 fails=9"), "litellm_session_id": "talk"},
    {"model": "old", "messages": said("case-turn-3"), "litellm_session_id": "talk"},
]


def chats():
    """The logs of older versions do not tell a shadow call from a user's, so none is made there."""
    logged = import_module("litellm.types.utils").StandardLoggingMetadata.__annotations__
    return [*CHATS, {"model": "both" if "is_silent_experiment" in logged else "old", "messages": said("case-mirrored")}]


def log_payloads():
    class Files(import_module("litellm.integrations.custom_logger").CustomLogger):
        async def async_log_success_event(self, kwargs, response_obj, start_time, end_time):
            save("payload", kwargs["standard_logging_object"])

        async_log_failure_event = async_log_success_event

    import_module("litellm").callbacks.append(Files())


def litellm_router(url):
    litellm = import_module("litellm")
    trace_to_files()
    log_payloads()
    litellm.callbacks.append("otel")
    router = litellm.Router(**gateway(url))

    async def call():
        for chat in chats():
            with suppress(litellm.InternalServerError):
                answer = await router.acompletion(**chat, user="u1")
                _ = [chunk async for chunk in answer] if chat.get("stream") else None
        await router.aresponses(model="old", input="case-responses")
        await router.aembedding(model="vectors", input="case-embedding")
        await asyncio.sleep(2)  # it logs in the background

    asyncio.run(call())


def litellm_proxy(url):
    """With no database: each row of the spend log is saved where the proxy would insert it."""
    proxy, settings = import_module("litellm.proxy.proxy_server"), gateway(url)
    writer = import_module("litellm.proxy.db.db_spend_update_writer").DBSpendUpdateWriter

    async def insert(_, payload, *args, **kwargs):
        save("spend", payload)

    writer._insert_spend_log_to_db = insert
    models = settings.pop("model_list")
    config = {
        "model_list": models,
        "router_settings": settings,
        "general_settings": {"master_key": "sk-" + uuid.uuid4().hex},
    }
    Path("proxy.yaml").write_text(json.dumps(config))
    import_module("os").environ["CONFIG_FILE_PATH"] = "proxy.yaml"
    key = {"Authorization": "Bearer " + config["general_settings"]["master_key"]}
    with import_module("fastapi.testclient").TestClient(
        proxy.app, headers=key, raise_server_exceptions=False
    ) as client:
        log_payloads()
        import_module("litellm").callbacks.append(proxy._ProxyDBLogger())
        for chat in chats():
            client.post("/v1/chat/completions", json=chat | {"user": "u1"})
        client.post("/v1/responses", json={"model": "old", "input": "case-responses"})
        client.post("/v1/embeddings", json={"model": "vectors", "input": "case-embedding"})
        client.post("/v1/chat/completions", json=CHATS[0], headers={"Authorization": ""})
        client.get("/health", params={"model": "claude"})
        time.sleep(3)  # it logs in the background


def openllmetry(url):
    """Anthropic's SDK writes spans of its own beside these."""
    tracer = trace_to_files()
    import_module("opentelemetry.instrumentation.anthropic").AnthropicInstrumentor().instrument()
    import_module("opentelemetry.instrumentation.openai").OpenAIInstrumentor().instrument()
    anthropic, openai = import_module("anthropic"), import_module("openai")
    claude = anthropic.Anthropic(base_url=url, api_key="none", max_retries=0)
    gpt = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0)
    for place in ("alone", "inside"):
        for n, fails in enumerate((0, 9, 9, 0)):
            with tracer.start_as_current_span("handler") if place == "inside" else nullcontext():
                with suppress(anthropic.InternalServerError):
                    claude.messages.create(
                        model="claude", max_tokens=9, messages=said(f"case-a{place}{n} fails={fails}")
                    )
                with suppress(openai.InternalServerError):
                    gpt.chat.completions.create(model="gpt-4o", messages=said(f"case-o{place}{n} fails={fails}"))
    list(gpt.chat.completions.create(model="gpt-4o", messages=said("case-stream"), stream=True))
    gpt.responses.create(model="gpt-4o", input="case-responses")
    gpt.embeddings.create(model="text-embedding-3-small", input="case-embedding")


def inspect(url):
    """A task that fails at its fourth sample and is retried, and one that goes on past an error."""
    Path("tasks.py").write_text(TASKS)
    inspect_ai = import_module("inspect_ai")
    options = {"model": "openai-api/mock/gpt-4o", "model_base_url": f"{url}/v1", "log_dir": "logs", "display": "none"}
    options |= {"max_retries": 0, "max_samples": 1, "model_args": {"max_retries": 0}}
    [failed] = inspect_ai.eval("tasks.py@retried", **options)
    inspect_ai.eval_retry(failed, display="none", log_dir="logs")
    inspect_ai.eval("tasks.py@lenient", fail_on_error=False, epochs=2, **options)


TASKS = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes

@task
def retried():
    return Task([Sample(f"case-r{n} fails={int(n == 3)}", target="yes") for n in range(6)], scorer=includes())

@task
def lenient():
    return Task([Sample(f"case-l{n} fails={9 * (n == 1)}", target="yes") for n in range(3)], scorer=includes())
"""

if __name__ == "__main__":
    sys.addaudithook(only_loopback)
    globals()[sys.argv[1]](sys.argv[2])

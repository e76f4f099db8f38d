"""OpenAI's and Anthropic's APIs and an OTLP collector on loopback, which note what they served.

A prompt holds its own script: `case-7 fails=2` is answered at the third try. The model `broken` never answers.
"""

import json
import re
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Served:
    case: str | None  # None for a call that no user made
    model: str
    ok: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


@contextmanager
def serving(folder):
    """The mock's address, and the list of what it has served. Each batch of spans becomes a file in `folder`."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.served, server.folder = [], folder
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}", server.served
    finally:
        server.shutdown()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self._body()
        if self.path == "/v1/traces":
            (self.server.folder / f"spans-{uuid.uuid4().hex}.json").write_bytes(body)
            return self._send(200, {})
        asked, served = json.loads(body), self.server.served
        script = re.search(r"(case-[\w-]+)(?: fails=(\d+))?", body.decode())
        case, fails = (script[1], int(script[2] or 0)) if script and asked["model"] != "shadow" else (None, 0)
        earlier = sum(each.case == case for each in served)
        served.append(call := Served(case, asked["model"]))
        if asked["model"] == "broken" or earlier < fails:
            return self._send(500, {"type": "error", "error": {"type": "api_error", "message": "It broke."}})
        call.ok, call.input_tokens = True, 100 + len(served)
        if self.path.endswith("/embeddings"):
            return self._send(200, _embedding(call))
        call.output_tokens, call.cache_read_tokens = 20 + len(served), 300
        if self.path.endswith("/messages"):
            call.cache_write_tokens = 200
            return self._send(200, _message(call))
        if self.path.endswith("/responses"):
            return self._send(200, _response(call))
        return self._stream(_completion(call)) if asked.get("stream") else self._send(200, _completion(call))

    def _body(self):
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        pieces = []
        while size := int(self.rfile.readline(), 16):
            pieces.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(pieces)

    def _stream(self, whole):
        head = whole | {"object": "chat.completion.chunk", "usage": None}
        chunks = [
            head | {"choices": [{"index": 0, "delta": {"role": "assistant", "content": "yes"}}]},
            head | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
            head | {"choices": [], "usage": whole["usage"]},
        ]
        events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
        self._send(200, events, "text/event-stream")

    def _send(self, code, body, kind="application/json"):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(code)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("retry-after-ms", "10")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def _completion(call):
    prompt = call.input_tokens + call.cache_read_tokens
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": 1,
        "model": call.model,
        "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "yes"}}],
        "usage": {
            "prompt_tokens": prompt,
            "completion_tokens": call.output_tokens,
            "total_tokens": prompt + call.output_tokens,
            "prompt_tokens_details": {"cached_tokens": call.cache_read_tokens},
            "completion_tokens_details": {"reasoning_tokens": 5},
        },
    }


def _response(call):
    prompt = call.input_tokens + call.cache_read_tokens
    text = {"type": "output_text", "text": "yes", "annotations": []}
    return {
        "id": f"resp_{uuid.uuid4().hex}",
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "model": call.model,
        "output": [{"type": "message", "id": "m", "status": "completed", "role": "assistant", "content": [text]}],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": prompt,
            "output_tokens": call.output_tokens,
            "total_tokens": prompt + call.output_tokens,
            "input_tokens_details": {"cached_tokens": call.cache_read_tokens},
            "output_tokens_details": {"reasoning_tokens": 5},
        },
    }


def _embedding(call):
    usage = {"prompt_tokens": call.input_tokens, "total_tokens": call.input_tokens}
    data = [{"object": "embedding", "index": 0, "embedding": [0.1]}]
    return {"object": "list", "model": call.model, "data": data, "usage": usage}


def _message(call):
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": call.model,
        "content": [{"type": "text", "text": "yes"}],
        "stop_reason": "end_turn",
        "usage": {
            "input_tokens": call.input_tokens,
            "output_tokens": call.output_tokens,
            "cache_read_input_tokens": call.cache_read_tokens,
            "cache_creation_input_tokens": call.cache_write_tokens,
            "cache_creation": {"ephemeral_5m_input_tokens": 150, "ephemeral_1h_input_tokens": 50},
        },
    }

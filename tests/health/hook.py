"""A webhook on loopback that keeps what it is sent."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


@pytest.fixture
def hook():
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            pause = server.pauses.pop(0) if server.pauses else None
            if server.status == 200 and pause is None:
                server.texts.append(body["text"])
            self.send_response(server.status if pause is None else 429)
            self.send_header("Retry-After", pause)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def do_GET(self):
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.status, server.texts = 200, []
        server.pauses = []  # Each is the Retry-After of one answer of 429.
        server.url = f"http://127.0.0.1:{server.server_port}/services/SECRET-TOKEN"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()

"""A loopback server that gives prepared replies and records what it was asked."""

import json
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Reply:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


@contextmanager
def scripted_server(*replies):
    """Yields `.url` and `.requests`. The last reply repeats; a plain value is sent as JSON."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            address = urlsplit(self.path)
            form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            reply = replies[min(len(requests), len(replies) - 1)]
            reply = reply if isinstance(reply, Reply) else Reply(reply)
            fields = dict(parse_qsl(f"{address.query}&{form}"))
            requests.append(
                SimpleNamespace(path=address.path, fields=fields, headers=self.headers, at=time.time())
            )
            body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
            self.send_response(reply.status)
            for name, value in ({"Content-Length": len(body)} | reply.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = answer

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", requests=requests)
        finally:
            server.shutdown()

"""A local HTTP server whose answers a test chooses."""

import json
from contextlib import closing, contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import ThreadingUnixStreamServer
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

from django.db import connections


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@contextmanager
def web_server(answer, unix_socket=None, tls=None, port=0, host="127.0.0.1"):
    """Yield a server with `address`, `url` and the `requests` that it got.

    `answer(request)` gives (status, body) or (status, body, headers); None drops the connection.
    """

    class Handler(BaseHTTPRequestHandler):
        def reply(self):
            url, length = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
            query, body = dict(parse_qsl(url.query)), self.rfile.read(length)
            server.requests.append(Request(self.command, url.path, query, self.headers, body))
            # Even `clock.now()` gives this thread a connection, which would outlive the database.
            with closing(connections["default"]):
                answered = answer(server.requests[-1])
            if answered is None:
                return
            status, body, headers = (*answered, {})[:3]
            content = body
            if not isinstance(body, bytes):
                content = (body if isinstance(body, str) else json.dumps(body)).encode()
            self.send_response(status)
            for name, value in ({"Content-Length": len(content)} | headers).items():
                if value is not None:
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_HEAD = do_PATCH = do_POST = reply  # noqa: N815

        def log_message(self, *args):
            pass

    if unix_socket:
        server = ThreadingUnixStreamServer(str(unix_socket), Handler)
    else:
        server = ThreadingHTTPServer((host, port), Handler)
        server.address = f"{host}:{server.server_port}"
        server.url = f"http{'s' if tls else ''}://{server.address}"
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.requests = []
    with server:
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

"""Local servers that take pages, and short ways to set up channels and routes."""

import json
import threading
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from email.message import Message as Headers
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from incidents.notify.models import Channel, Route

SIGNING_SECRET = "sixteen-characters-or-more"


@dataclass
class Request:
    method: str
    path: str
    headers: Headers
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@contextmanager
def serving(answer):
    """An HTTP server on loopback; `answer` turns a Request into (status, JSON[, headers])."""

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, content, *headers = answer(Request(self.command, self.path, self.headers, body))
            self.send_response(status)
            for name, value in dict(*headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        do_GET = do_POST = do_PATCH = handle_any  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def make_channel(name, kind, connection=None, address="", **secrets):
    channel = Channel(name=name, kind=kind, connection=connection, address=address)
    channel.set_secrets(secrets)
    channel.full_clean()
    channel.save()
    return channel


def make_route(team, *levels, severity="critical"):
    """Each level is a channel or a list of them, and waits ten minutes."""
    route = Route.objects.create(
        name=f"{team or 'fallback'}-{severity}", team=team, min_severity=severity
    )
    for number, channels in enumerate(levels, 1):
        level = route.levels.create(number=number, wait=timedelta(minutes=10))
        level.channels.set(channels if isinstance(channels, list) else [channels])
    return route


class Phones:
    """Webhook channels that end at one local server, each under its own name."""

    def __init__(self):
        self.url = ""
        self.taken = defaultdict(list)
        # name -> the answer that it gives instead of taking a request
        self.refusing = {}
        self.refused = []

    def answer(self, request):
        name = request.path.split("/")[1]
        if name in self.refusing:
            self.refused.append(request)
            return self.refusing[name]
        self.taken[name].append(request)
        return 202, {"status": "success"}

    def channel(self, name):
        url = f"{self.url}/{name}"
        return make_channel(name, "webhook", url=url, signing_secret=SIGNING_SECRET)

    def route_to(self, team, severity="critical"):
        """A route of one level, to a channel named for the team, or "fallback"."""
        return make_route(team, self.channel(str(team or "fallback")), severity=severity)

    def news(self, name):
        """Every line of news that has arrived, in order."""
        return [line for sent in self.taken[str(name)] for line in sent.json["news"].splitlines()]

    def pages_to(self, name):
        """How often it was told of a new incident."""
        return sum(line.startswith("New incident") for line in self.news(name))


@pytest.fixture
def phones(db):
    phones = Phones()
    with serving(phones.answer) as phones.url:
        yield phones

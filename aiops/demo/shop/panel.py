"""The shop's own page, with a button for each fault and the latest pages."""

import json
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from django.template import Context, Engine

from aiops.demo.shop.faults import FAULTS
from aiops.demo.shop.servers import Shop
from aiops.demo.shop.service import SERVICES, VOLUME_QUOTA, volume_used
from aiops.local.ports import LOOPBACK


@dataclass
class Panel:
    shop: Shop
    console_url: str
    url: str = ""
    # It stands in for the phone of the person on call, and keeps what the webhook channel sent.
    pages: deque[dict[str, Any]] = field(default_factory=lambda: deque(maxlen=100))

    def pages_about(self, incident_id: int) -> list[dict[str, Any]]:
        """Those that rang, and those that only brought news."""
        return [
            page
            for page in list(self.pages)
            if page["incident"]["url"].rstrip("/").endswith(f"/{incident_id}")
        ]

    def render(self) -> bytes:
        shown = {
            "console_url": self.console_url,
            "prometheus_url": f"http://{LOOPBACK}:{self.shop.ports['prometheus']}/alerts",
            "faults": FAULTS,
            "services": {name: self.shop.state(name) for name in SERVICES},
            "carts": self.shop.carts.memory(),
            "volume_percent": 100 * volume_used(self.shop.volume) // VOLUME_QUOTA,
            "pages": list(self.pages)[:5],
        }
        template = Engine(dirs=[str(Path(__file__).parent)]).get_template("panel.html")
        return template.render(Context(shown, use_l10n=False, use_tz=False)).encode()


@contextmanager
def serving_panel(shop: Shop, console_url: str) -> Iterator[Panel]:
    panel = Panel(shop, console_url)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self._reply(HTTPStatus.OK, {"Content-Type": "text/html; charset=utf-8"})
            self.wfile.write(panel.render())

        def do_POST(self) -> None:
            own = f"http://{self.headers['Host']}"
            if self.headers.get("Origin", own) != own:
                return self._reply(HTTPStatus.FORBIDDEN, {})
            if self.path == "/pager":
                body = self.rfile.read(int(self.headers["Content-Length"]))
                panel.pages.appendleft(json.loads(body))
                return self._reply(HTTPStatus.NO_CONTENT, {})
            if self.path == "/mend":
                shop.mend()
            elif fault := FAULTS.get(self.path.removeprefix("/break/")):
                shop.cause(fault)
            else:
                return self._reply(HTTPStatus.NOT_FOUND, {})
            return self._reply(HTTPStatus.SEE_OTHER, {"Location": "/"})

        def _reply(self, status: HTTPStatus, headers: dict[str, str]) -> None:
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            panel.url = f"http://{LOOPBACK}:{server.server_port}"
            yield panel
        finally:
            server.shutdown()

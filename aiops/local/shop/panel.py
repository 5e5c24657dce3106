"""The shop's own page, with a button for each fault."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from django.template import Context, Engine

from aiops.local.ports import LOOPBACK
from aiops.local.shop.faults import FAULTS
from aiops.local.shop.premises import Shop
from aiops.local.shop.service import SERVICES, VOLUME_QUOTA, volume_used


def _page(shop: Shop, console_url: str) -> bytes:
    template = Engine(dirs=[str(Path(__file__).parent)]).get_template("panel.html")
    shown = {
        "console_url": console_url,
        "prometheus_url": f"http://{LOOPBACK}:{shop.ports['prometheus']}/alerts",
        "faults": FAULTS,
        "services": {name: shop.state(name) for name in SERVICES},
        "volume_percent": str(100 * volume_used(shop.volume) // VOLUME_QUOTA),
    }
    return template.render(Context(shown, use_l10n=False, use_tz=False)).encode()


@contextmanager
def serving_panel(shop: Shop, console_url: str) -> Iterator[str]:
    """Yield its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self._reply(HTTPStatus.OK, {"Content-Type": "text/html; charset=utf-8"})
            self.wfile.write(_page(shop, console_url))

        def do_POST(self) -> None:
            own = f"http://{self.headers['Host']}"
            if self.headers.get("Origin", own) != own:
                return self._reply(HTTPStatus.FORBIDDEN, {})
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
            yield f"http://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()

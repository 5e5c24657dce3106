"""Passes Alertmanager's notifications on to the installations, and counts their pages.

Public rules look back for minutes, so a mended fault's alerts would spill into the next fault. Only
alerts that began with the fault being played get through, and its end resolves them. An
installation that reads its alerts finds the Alertmanager's API here, with the same filter.
"""

import json
import threading
from collections import defaultdict
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from aiops.local.ports import LOOPBACK, fetch


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = fetch(9093, self.path, host=self.server.alertmanager_host)
        if status == 200 and self.path == "/api/v2/alerts":
            body = json.dumps(self.server.passed(json.loads(body))).encode()
        self.send_response(status or 502)
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/alerts":
            self.server.relay(body)
        else:
            self.server.pages[self.path.removeprefix("/pages/")].append(body)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


class Switchboard(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__((LOOPBACK, 0), _Handler)
        self.url = f"http://{LOOPBACK}:{self.server_address[1]}"
        # What each installation's webhook channel has sent, by the installation's name.
        self.pages = defaultdict(list)
        self.alertmanager_host = None
        self._lock, self._is_news, self._receivers, self._firing = threading.Lock(), None, [], {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def connect(self, receivers, is_news):
        """From now on, `receivers` get the alerts whose labels `is_news` accepts."""
        with self._lock:
            self._receivers, self._is_news = receivers, is_news
            self.pages.clear()

    def relay(self, group):
        with self._lock:
            if self._is_news and (alerts := list(filter(self._passes, group["alerts"]))):
                self._send(group, alerts)

    def passed(self, alerts):
        with self._lock:
            return [alert for alert in alerts if alert["fingerprint"] in self._firing]

    def _passes(self, alert):
        if alert["fingerprint"] in self._firing:
            return True
        return alert["status"] == "firing" and self._is_news(alert["labels"])

    def disconnect(self):
        with self._lock:
            self._is_news = None
            ended = {"status": "resolved", "endsAt": datetime.now(UTC).isoformat()}
            for group, alert in list(self._firing.values()):
                self._send(group, [alert | ended])

    def _send(self, group, alerts):
        for alert in alerts:
            self._firing[alert["fingerprint"]] = group, alert
            if alert["status"] == "resolved":
                del self._firing[alert["fingerprint"]]
        status = "firing" if any(alert["status"] == "firing" for alert in alerts) else "resolved"
        for receiver in self._receivers:
            receiver(group | {"status": status, "alerts": alerts})

import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

from incidents.catalog.models import Dependency, Service
from tests.support.probing import discovered, make_connection
from tests.support.prometheus import query, running_prometheus
from tests.support.servers import wait_until

METRIC = "traces_service_graph_request_total"
BUSY = [("web", "cart"), ("cart", "库存"), ("user", "web"), ("cart", "cart")]


class Collector(BaseHTTPRequestHandler):
    def do_GET(self):
        counts = dict.fromkeys(BUSY, time.monotonic()) | {("web", "retired"): 7}
        self.send_response(200)
        self.end_headers()
        for (client, server), count in counts.items():
            self.wfile.write(f'{METRIC}{{client="{client}",server="{server}"}} {count}\n'.encode())

    def log_message(self, *_):
        pass


def test_calls_are_found_beside_the_declared_ones_and_kept_through_an_outage(db, tmp_path):
    web, mail, old = (Service.objects.create(name=name) for name in ("web", "mail", "old"))
    Dependency.objects.create(caller=web, callee=mail)
    expected = {("web", "mail"), ("web", "cart"), ("cart", "库存")}
    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with running_prometheus(tmp_path, {"otel": [f"127.0.0.1:{server.server_port}"]}) as url:
            metrics = make_connection("metrics", "prometheus", {"url": url}, {})
            Dependency.objects.create(caller=web, callee=old, found_by=metrics)
            wait_until(lambda: query(url, f"increase({METRIC}[1h]) > 0"), "two scrapes")
            assert discovered().calls == expected
        server.shutdown()

    assert discovered().calls == expected
    metrics.refresh_from_db()
    assert metrics.last_error.startswith("Discovery failed")

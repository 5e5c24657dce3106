import time

from incidents.catalog.models import Dependency, Service
from tests.support.probing import discovered, make_connection
from tests.support.prometheus import query, running_prometheus
from tests.support.servers import wait_until
from tests.support.webserver import web_server

METRIC = "traces_service_graph_request_total"
BUSY = [("web", "cart"), ("cart", "库存"), ("user", "web"), ("cart", "cart")]


def collector(_):
    counts = dict.fromkeys(BUSY, time.monotonic()) | {("web", "retired"): 7}
    return 200, "".join(
        f'{METRIC}{{client="{client}",server="{server}"}} {count}\n'
        for (client, server), count in counts.items()
    )


def test_calls_are_found_beside_the_declared_ones_and_kept_through_an_outage(db, tmp_path):
    web, mail, old = (Service.objects.create(name=name) for name in ("web", "mail", "old"))
    Dependency.objects.create(caller=web, callee=mail)
    expected = {("web", "mail"), ("web", "cart"), ("cart", "库存")}
    with (
        web_server(collector) as server,
        running_prometheus(tmp_path, {"otel": [server.address]}) as url,
    ):
        metrics = make_connection("metrics", "prometheus", {"url": url}, {})
        Dependency.objects.create(caller=web, callee=old, found_by=metrics)
        wait_until(lambda: query(url, f"increase({METRIC}[1h]) > 0"), "two scrapes")
        assert discovered().calls == expected

    assert discovered().calls == expected
    metrics.refresh_from_db()
    assert metrics.last_error.startswith("Discovery failed")
